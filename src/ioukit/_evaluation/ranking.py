"""Puts objects and detections in the order in which they are matched."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends.cpu.compiler import (
    Floats,
    Floats2,
    Ints,
    Longs,
    Out,
    kernel,
)
from ioukit._backends.cpu.order import by_falling_score, by_group
from ioukit._backends.threads import get_num_threads, in_parallel

Array = Any
_ROWS_PER_THREAD = 30_000


class Side(NamedTuple):
    """A table's rows as the engine sees them."""

    rows: Array
    """The rows that take part, in the order that settles ties within an image."""
    image: Array
    """For each row of the table, the index of its image."""
    label: Array
    area: Array


class Objects(NamedTuple):
    """The ground truth by class, then image."""

    rows: Array
    starts: Array
    """Where each class begins in `rows`."""
    image: Array


class Ranking(NamedTuple):
    """The detections by class, then falling score. An index into these arrays is a *position*."""

    rows: Array
    starts: Array
    scores: Array
    image: Array
    bands: Array
    """A bit for each range of sizes in which the detection is a false positive if unmatched."""
    rank: Array
    """How many detections of the same class and image come before."""


def class_ranges(starts: Array) -> list[tuple[int, int]]:
    """Runs of whole classes with about equal numbers of detections, one for each thread."""
    pieces = max(min(get_num_threads(), int(starts[-1]) // _ROWS_PER_THREAD), 1)
    shares = np.arange(1, pieces) * (starts[-1] / pieces)
    inner = [int(abs(starts - share).argmin()) for share in shares]
    edges = sorted({0, *inner, len(starts) - 1})
    return list(itertools.pairwise(edges))


def group_objects(truth: Side, images: int, classes: int) -> Objects:
    by_image, _ = by_group(truth.rows, truth.image, images)
    rows, starts = by_group(by_image, truth.label, classes)
    return Objects(rows, starts, truth.image.take(rows))


@kernel
def _deal(
    rows: Ints,
    label: Ints,
    scores: Floats,
    image: Ints,
    area: Floats,
    size_ranges: Floats2,
    next_free: Out[Longs],
    dealt_rows: Out[Ints],
    dealt_scores: Out[Floats],
    dealt_image: Out[Ints],
    dealt_bands: Out[Ints],
) -> None:
    for i in range(len(rows)):
        row, bands = rows[i], 0
        for band in range(len(size_ranges)):
            bands |= (
                (size_ranges[band, 0] <= area[row]) & (area[row] <= size_ranges[band, 1])
            ) << band
        at = next_free[label[row]]
        next_free[label[row]] += 1
        dealt_rows[at], dealt_scores[at], dealt_image[at], dealt_bands[at] = (
            row,
            scores[row],
            image[row],
            bands,
        )


@kernel
def _count(rows: Ints, label: Ints, counts: Out[Longs]) -> None:
    for i in range(len(rows)):
        counts[label[rows[i]]] += 1


@kernel
def _number(starts: Longs, image: Ints, images: int, rank: Out[Ints]) -> None:
    seen = np.empty(images, np.int32)
    for label in range(len(starts) - 1):
        for at in range(starts[label], starts[label + 1]):
            seen[image[at]] = 0
        for at in range(starts[label], starts[label + 1]):
            rank[at] = seen[image[at]]
            seen[image[at]] += 1


def _by_class(found: Side, rows: Array, scores: Array, classes: int, size_ranges: Array) -> Ranking:
    """Moves every column into class order in one pass, so that sorting a class stays in cache."""
    pieces = max(min(get_num_threads(), len(rows) // _ROWS_PER_THREAD), 1)
    parts, counts = np.array_split(rows, pieces), np.zeros((pieces, classes), np.int64)
    for part, own in zip(parts, counts, strict=True):
        _count(part, found.label, own)
    starts = np.r_[0, counts.sum(0).cumsum()]
    next_free = starts[:-1] + counts.cumsum(0) - counts
    columns = [np.empty(len(rows), kind) for kind in (np.int32, np.float64, np.int32, np.int32)]
    source = found.label, scores, found.image, found.area, size_ranges
    in_parallel(lambda k: _deal(parts[k], *source, next_free[k].copy(), *columns), range(pieces))
    rows, scores, image, bands = columns
    return Ranking(rows, starts, scores, image, bands, np.empty(len(rows), np.int32))


def rank_detections(
    found: Side, scores: Array, images: int, classes: int, size_ranges: Array, ties_by_image: bool
) -> Ranking:
    """Tied scores keep the order of `found.rows`, within the order of the images if asked."""
    rows = by_group(found.rows, found.image, images)[0] if ties_by_image else found.rows
    ranking = _by_class(found, rows, scores, classes, size_ranges)

    def sort_classes(labels: tuple[int, int]) -> None:
        edges = ranking.starts[labels[0] : labels[1] + 1]
        own = slice(edges[0], edges[-1])
        order = by_falling_score(ranking.scores[own], edges - edges[0]).astype(np.intp)
        for column in (ranking.rows, ranking.scores, ranking.image, ranking.bands):
            column[own] = column[own].take(order)
        _number(edges, ranking.image, images, ranking.rank)

    in_parallel(sort_classes, class_ranges(ranking.starts))
    return ranking
