"""Finds the pairs of a detection and an object that are close enough to match at all."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Floats,
    Floats2,
    Ints,
    Ints2,
    Kernel,
    Longs,
    Out,
    compile_kernel,
    kernel,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import gather_rows, lane_count, store_rows
from ioukit._backends.threads import in_parallel
from ioukit._data.tables import Detections, GroundTruth
from ioukit._evaluation.protocols import Protocol
from ioukit._evaluation.ranking import Objects, Ranking, class_ranges
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS

Array = Any
Scorer = Callable[[Array, Array], Array]
"""From rows of the detections and of the ground truth to the value of each pair."""
_FORMULA = _LANES = _FOUND_COLUMNS = _TRUE_COLUMNS = SUPPLIED
_PAIRS_PER_CALL = 1 << 16


class Candidates(NamedTuple):
    """By position in the ranking, then by the order of the objects."""

    position: Array
    truth: Array
    """A row of the ground truth."""
    value: Array


@kernel
def _list_pairs(
    rows: Ints,
    starts: Longs,
    image: Ints,
    rank: Ints,
    true_rows: Ints,
    true_starts: Longs,
    true_image: Ints,
    cap: int,
    at: int,
    stop: int,
    span: Out[Ints2],
    pairs: Out[Ints2],
) -> tuple[int, int]:
    """Fills `pairs` with positions, detections and objects. Returns where it got to, and the count.

    `span` is zeroed room for the run of `true_rows` that each image has in the current class.
    """
    count = 0
    for label in range(len(starts) - 1):
        end = min(starts[label + 1], stop)
        if at >= end:
            continue
        for k in range(true_starts[label], true_starts[label + 1]):
            if not span[true_image[k], 1]:
                span[true_image[k], 0] = k
            span[true_image[k], 1] = k + 1
        while at < end:
            first, last = span[image[at], 0], span[image[at], 1]
            if count + last - first > pairs.shape[1]:
                break
            for k in range(first, last if rank[at] < cap else first):
                pairs[0, count], pairs[1, count], pairs[2, count] = at, rows[at], true_rows[k]
                count += 1
            at += 1
        for k in range(true_starts[label], true_starts[label + 1]):
            span[true_image[k], 0] = span[true_image[k], 1] = 0
        if at < end:
            break
    return at, count


def _score(
    found_boxes: Floats2,
    true_boxes: Floats2,
    crowd: Floats,
    pixel: float,
    parameter: float,
    found: Ints,
    true: Ints,
    values: Out[Floats],
) -> None:
    for at in range(0, len(values), _LANES):
        left = len(values) - at
        value = _FORMULA(
            gather_rows(found_boxes, found, at, left, _FOUND_COLUMNS),
            gather_rows(true_boxes, true, at, left, _TRUE_COLUMNS),
            (gather_rows(crowd, true, at, left, 1)[0], pixel, parameter),
        )[0]
        store_rows(values, at, left, value)


@functools.cache
def _scoring_kernel(measure: str, found_fmt: str, true_fmt: str) -> Kernel:
    return compile_kernel(
        _score,
        "float64",
        (measure, found_fmt, true_fmt),
        _FORMULA=formula(jobs.scoring(measure, found_fmt, true_fmt), "float64"),
        _LANES=lane_count("float64"),
        _FOUND_COLUMNS=FORMATS[found_fmt].columns,
        _TRUE_COLUMNS=FORMATS[true_fmt].columns,
    )


def pair_values(
    kind: tuple[str, str, str], tables: tuple[Any, ...], found: Array, true: Array
) -> Array:
    """`kind` is the measure and both formats; `tables` are the first five arguments of `_score`."""
    values = np.empty(len(found))
    _scoring_kernel(*kind)(*tables, found, true, values)
    return values


def scorer(detections: Detections, truth: GroundTruth, protocol: Protocol) -> Scorer:
    kind = protocol.measure.name, detections.fmt, truth.fmt
    _scoring_kernel(*kind)  # Ahead of the threads, which would each compile it.
    rules = float(protocol.pixel_inclusive), protocol.measure.parameter
    return functools.partial(
        pair_values, kind, (detections.boxes, truth.boxes, truth.crowd.astype(np.float64), *rules)
    )


def find_candidates(
    ranking: Ranking, objects: Objects, images: int, cap: int, score: Scorer, least: float
) -> Candidates:
    """The pairs within a class and image, under the cap, that score at least `least`."""
    found = ranking.rows, ranking.starts, ranking.image, ranking.rank

    def scan_classes(labels: tuple[int, int]) -> list[Candidates]:
        at, stop = ranking.starts[labels[0]], ranking.starts[labels[1]]
        span = np.zeros((images, 2), np.int32)
        pairs = np.empty((3, max(_PAIRS_PER_CALL, len(objects.rows))), np.int32)
        parts = []
        while at < stop:
            at, count = _list_pairs(*found, *objects, cap, at, stop, span, pairs)
            values = score(pairs[1, :count], pairs[2, :count])
            close = np.flatnonzero(values >= least)
            parts.append(Candidates(pairs[0].take(close), pairs[2].take(close), values.take(close)))
        return parts

    parts = [
        part for run in in_parallel(scan_classes, class_ranges(ranking.starts)) for part in run
    ]
    nothing = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    return Candidates(*map(np.concatenate, zip(nothing, *parts, strict=True)))
