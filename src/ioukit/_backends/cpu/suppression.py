"""Non-maximum suppression."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ioukit._backends.cpu import index
from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Flags,
    Ints,
    Kernel,
    Longs,
    Out,
    Reals,
    Reals2,
    compile_kernel,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.index import TESTS_PER_CALL, remove, score_found, search
from ioukit._backends.cpu.lanes import (
    lane_count,
    load_block,
    load_row,
    store_lane,
)
from ioukit._backends.cpu.order import by_group, few_by_falling_score, rank_by_counting
from ioukit._backends.cpu.paired import any_invalid
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED

Array = Any
_TOUCHES = _REVERSED = _FIRST = _SECOND = _EXCEEDS = _LANES = _COLUMNS = _TERMS = SUPPLIED
_FEW = 512
"""With up to this many registers' worth of boxes in a group, the index is not worth building."""


def _against_kept(
    boxes: Reals2,
    scores: Reals,
    given: Ints,
    starts: Longs,
    parameter: float,
    threshold: float,
    most: int,
    keep: Out[Longs],
) -> int:
    """Tests each box against those kept in its group, and returns how many are kept.

    With `scores` in place of a `given` order, it checks and ranks the boxes too, and gives -1 for
    invalid input.
    """
    order = np.empty(len(given) + len(scores), np.int32)
    for k in range(len(given)):
        order[k] = given[k]
    invalid = False
    for k in range(len(scores)):
        invalid |= _FIRST(load_row(boxes, k, _COLUMNS))[1][0] or scores[k] != scores[k]
    if invalid:
        return -1
    rank_by_counting(scores, order)
    terms = np.zeros((min(len(order), most) + _LANES) * _TERMS, boxes.dtype)
    total = 0
    for group in range(max(len(starts) - 1, 1)):
        kept = 0
        for k in range(starts[group], starts[group + 1]) if len(starts) else range(len(order)):
            box = load_row(boxes, order[k], _COLUMNS)
            first, hits = _FIRST(box)[0], 0
            for block in range((kept + _LANES - 1) // _LANES):
                hits = _EXCEEDS(first, load_block(terms, block, _TERMS), (parameter, threshold))[0][
                    0
                ]
                if hits:
                    hits &= (1 << min(kept - block * _LANES, _LANES)) - 1
                    break
            if not hits:
                store_lane(terms, kept, _SECOND(box)[0])
                keep[total + kept] = order[k]
                kept += 1
                if kept == most:
                    break
        total += kept
    return total


@functools.cache
def direct_kernel(variant: jobs.Variant, dtype: Any) -> Kernel:
    name, staged = dtype.name, jobs.staged(variant, exceeding=True)
    return compile_kernel(
        _against_kept,
        name,
        variant,
        _FIRST=formula(staged.first, name),
        _SECOND=formula(staged.second, name),
        _EXCEEDS=formula(staged.pair, name),
        _LANES=lane_count(name),
        _COLUMNS=FORMATS[variant.fmt].columns,
        _TERMS=staged.pair.input_sizes[1],
    )


def _sweep(
    nodes: Out[Reals],
    levels: Longs,
    rows: Ints,
    boxes: Reals2,
    bounds: Reals2,
    groups: Ints,
    slots: Ints,
    parameter: float,
    threshold: float,
    most: int,
    rank: int,
    found: Out[Ints],
    values: Out[Reals],
    dropped: Out[Flags],
) -> tuple[int, int]:
    """Each box still standing drops its neighbours. Returns the next rank and how many it kept."""
    kept = tests = 0
    while rank < len(slots) and kept < most and tests < TESTS_PER_CALL:
        if not dropped[rank]:
            remove(nodes, levels, _LANES, slots[rank])
            near = search(
                nodes, levels, _LANES, _TOUCHES, load_row(bounds, rank, 4), groups[rank], found
            )
            box = load_row(boxes, slots[rank], _COLUMNS)
            score_found(_REVERSED, box, boxes, _COLUMNS, found, near, _LANES, (parameter,), values)
            for k in range(near):
                if values[k] > threshold:
                    remove(nodes, levels, _LANES, found[k])
                    dropped[rows[found[k]]] = True
            kept, tests = kept + 1, tests + near + 16
        rank += 1
    return rank, kept


_NO_GROUPS: Array = np.empty(0, np.int64)
_NO_ORDER: Array = np.empty(0, np.int32)
_BYTES_RANKED_IN_KERNEL = 1536
_LOOK = 4  # If fewer boxes than this survive, the index is not needed however many there are.
_FLOATS = frozenset(map(np.dtype, ("float32", "float64")))


def few(job: jobs.Job, boxes: Array, scores: Array, threshold: float, floor: float) -> Array | None:
    """`nms` of one small set, or None if anything needs converting or explaining."""
    dtype, count, fmt = boxes.dtype, scores.size, job.variant.fmt
    if not (
        scores.ndim == 1
        and boxes.shape == (count, 4)
        and 0 < boxes.nbytes <= 128 * _FEW
        and dtype in _FLOATS
        and floor == -math.inf
        and boxes.flags.c_contiguous
        and fmt not in ROTATED
    ):
        return None
    if scores.dtype is dtype and scores.nbytes <= _BYTES_RANKED_IN_KERNEL:
        unranked, order = np.ascontiguousarray(scores), _NO_ORDER
    elif (
        scores.dtype in _FLOATS
        and (order := few_by_falling_score(scores)) is not None
        and not any_invalid(boxes, fmt)
    ):
        unranked = boxes[0, :0]
    else:
        return None
    keep, compiled = np.empty(count, np.int64), direct_kernel(job.variant, dtype)
    kept = compiled(boxes, unranked, order, _NO_GROUPS, job.parameter, threshold, count, keep)
    return keep[:kept] if kept >= 0 else None


def _direct(
    job: jobs.Job, boxes: Array, order: Array, starts: Array, threshold: float, most: int
) -> Array:
    keep, compiled = np.empty(len(order), np.int64), direct_kernel(job.variant, boxes.dtype)
    return keep[
        : compiled(boxes, boxes[0, :0], order, starts, job.parameter, threshold, most, keep)
    ]


def nms(
    job: jobs.Job, boxes: Array, order: Array, groups: Array | None, threshold: float, most: int
) -> Array:
    """Of the rows in `order`, those kept, in that order. `groups` are int32 codes from 0."""
    grouped, starts, largest = order, _NO_GROUPS, len(order)
    if groups is not None and largest:
        grouped, starts = by_group(order, groups, int(groups.max()) + 1)
        largest = int((starts[1:] - starts[:-1]).max())
    if min(largest, 4 * most) * boxes.itemsize <= (1 if job.variant.fmt in ROTATED else 32) * _FEW:
        keep = _direct(job, boxes, grouped, starts, threshold, most)
        if grouped is order:
            return keep
        is_kept = np.zeros(len(boxes), bool)
        is_kept[keep] = True
        return order.compress(is_kept.take(order))[:most].astype(np.int64)
    if groups is None and len(keep := _direct(job, boxes, order, starts, threshold, _LOOK)) < _LOOK:
        return keep[:most]
    threshold = float(boxes.dtype.type(threshold))
    sweep = index.kernel_for(_sweep, job.variant, boxes.dtype)
    tables = index.ranked(job, boxes, groups, order, threshold or 1e-300)
    dropped, room, rank = np.zeros(len(order), bool), index.room(boxes), 0
    while rank < len(order) and most:
        rank, kept = sweep(*tables, job.parameter, threshold, most, rank, *room, dropped)
        most -= kept
    return order[:rank].compress(~dropped[:rank]).astype(np.int64)
