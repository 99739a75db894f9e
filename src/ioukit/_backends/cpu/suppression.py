"""Non-maximum suppression, hard and soft."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ioukit._backends.cpu import index
from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Flags,
    Floats,
    Ints,
    Kernel,
    Longs,
    Out,
    Reals,
    Reals2,
    compile_kernel,
    helper,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.index import remove, search
from ioukit._backends.cpu.lanes import (
    gather_rows,
    lane_count,
    load_block,
    load_row,
    store_lane,
    store_rows,
)
from ioukit._backends.cpu.order import by_group, few_by_falling_score
from ioukit._backends.cpu.paired import any_invalid
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED

Array = Any
_TOUCHES = _MEASURE = _FIRST = _SECOND = _EXCEEDS = _LANES = _COLUMNS = _TERMS = SUPPLIED
_FEW = 512
"""With up to this many registers' worth of boxes in a group, the index is not worth building."""
_TESTS_PER_CALL = 1 << 24  # Lets Ctrl-C through.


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
    for k in range(len(scores)):
        if _FIRST(load_row(boxes, k, _COLUMNS))[1][0] or scores[k] != scores[k]:
            return -1
    for k in range(len(scores)):
        ahead = 0
        for other in range(len(scores)):
            ahead += (scores[other] > scores[k]) | ((scores[other] == scores[k]) & (other < k))
        order[ahead] = k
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
    while rank < len(slots) and kept < most and tests < _TESTS_PER_CALL:
        if not dropped[rank]:
            remove(nodes, levels, _LANES, slots[rank])
            near = search(
                nodes, levels, _LANES, _TOUCHES, load_row(bounds, rank, 4), groups[rank], found
            )
            box = load_row(boxes, slots[rank], _COLUMNS)
            for k in range(0, near, _LANES):
                others = gather_rows(boxes, found, k, near - k, _COLUMNS)
                store_rows(values, k, len(values) - k, _MEASURE(others, box, (parameter,))[0])
            for k in range(near):
                if values[k] > threshold:
                    remove(nodes, levels, _LANES, found[k])
                    dropped[rows[found[k]]] = True
            kept, tests = kept + 1, tests + near + 16
        rank += 1
    return rank, kept


def _indexed(
    job: jobs.Job, boxes: Array, groups: Array | None, order: Array, least: float
) -> tuple[Any, ...]:
    """The index of the boxes in `order`, and their bounds, groups and slots by rank."""
    ranked = boxes.take(order, axis=0)
    groups = np.zeros(len(order), np.int32) if groups is None else groups.take(order)
    bounds = index.bounds_of(ranked, job.variant.fmt, index.reach_of(job, least, boxes.dtype))
    tree = index.build(ranked, bounds, groups)
    return *tree, bounds, groups, tree.slots()


def _room(boxes: Array) -> tuple[Array, Array]:
    return index.search_room(len(boxes)), np.empty(len(boxes) + 32, boxes.dtype)


_NO_GROUPS, _NO_ORDER = np.empty(0, np.int64), np.empty(0, np.int32)
_RANKED_IN_KERNEL = 100
_LOOK = 4  # If fewer boxes than this survive, the index is not needed however many there are.
_FLOATS = frozenset(map(np.dtype, ("float32", "float64")))


def few(job: jobs.Job, boxes: Array, scores: Array, threshold: float, floor: float) -> Array | None:
    """`nms` of one small set, or None if anything needs converting or explaining."""
    if (
        scores.ndim != 1
        or boxes.shape != (len(scores), FORMATS[job.variant.fmt].columns)
        or not 0 < boxes.nbytes <= 128 * _FEW
    ):
        return None
    if (
        boxes.dtype not in _FLOATS
        or scores.dtype not in _FLOATS
        or floor > -np.inf
        or not boxes.flags.c_contiguous
    ):
        return None
    if job.variant.fmt in ROTATED:
        return None
    keep, compiled = np.empty(len(scores), np.int64), direct_kernel(job.variant, boxes.dtype)
    if (
        len(scores) <= _RANKED_IN_KERNEL
        and scores.dtype is boxes.dtype
        and scores.flags.c_contiguous
    ):
        kept = compiled(
            boxes, scores, _NO_ORDER, _NO_GROUPS, job.parameter, threshold, len(keep), keep
        )
    elif (order := few_by_falling_score(scores)) is None or any_invalid(boxes, job.variant.fmt):
        return None
    else:
        kept = compiled(
            boxes, boxes[0, :0], order, _NO_GROUPS, job.parameter, threshold, len(keep), keep
        )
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
    tables = _indexed(job, boxes, groups, order, threshold or 1e-300)
    dropped, room, rank = np.zeros(len(order), bool), _room(boxes), 0
    while rank < len(order) and most:
        rank, kept = sweep(*tables, job.parameter, threshold, most, rank, *room, dropped)
        most -= kept
    return order[:rank].compress(~dropped[:rank]).astype(np.int64)


@helper
def _sift_down(heap: Array, keys: Array, size: int, order: Array) -> None:
    """Restores the heap below its top. `keys` are the scores that the entries were filed under."""
    rank, key, at = heap[0], keys[0], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        if keys[other] > keys[child] or (
            keys[other] == keys[child] and order[heap[other]] < order[heap[child]]
        ):
            child = other
        if key > keys[child] or (key == keys[child] and order[rank] < order[heap[child]]):
            break
        heap[at], keys[at], at = heap[child], keys[child], child
    heap[at], keys[at] = rank, key


def _decay(
    nodes: Out[Reals],
    levels: Longs,
    rows: Ints,
    boxes: Reals2,
    bounds: Reals2,
    groups: Ints,
    slots: Ints,
    order: Ints,
    parameter: float,
    strength: float,
    floor: float,
    found: Out[Ints],
    values: Out[Reals],
    scores: Out[Floats],
    heap: Out[Ints],
    keys: Out[Floats],
    size: int,
    keep: Out[Longs],
    kept: int,
) -> tuple[int, int]:
    """Keeps the best box and lowers its neighbours' scores, which are by slot. Returns the new
    `size` of the heap and count `kept`. A lowered score is refiled only when it comes to the top.
    """
    tests = 0
    while size and kept < len(keep) and tests < _TESTS_PER_CALL:
        rank = heap[0]
        slot = slots[rank]
        if floor <= scores[slot] < keys[0]:
            keys[0] = scores[slot]
        else:
            size -= 1
            heap[0], keys[0] = heap[size], keys[size]
            if scores[slot] >= floor:
                keep[kept], kept = rank, kept + 1
                remove(nodes, levels, _LANES, slot)
                near = search(
                    nodes, levels, _LANES, _TOUCHES, load_row(bounds, rank, 4), groups[rank], found
                )
                box = load_row(boxes, slot, _COLUMNS)
                for k in range(0, near, _LANES):
                    others = gather_rows(boxes, found, k, near - k, _COLUMNS)
                    store_rows(
                        values, k, len(values) - k, _MEASURE(others, box, (parameter, strength))[0]
                    )
                for k in range(near):
                    scores[found[k]] *= values[k]
                    if scores[found[k]] < floor:
                        remove(nodes, levels, _LANES, found[k])
                tests += near + 16
        _sift_down(heap, keys, size, order)
    return size, kept


def soft_nms(
    job: jobs.Job,
    boxes: Array,
    scores: Array,
    order: Array,
    groups: Array | None,
    strength: float,
    floor: float,
    most: int,
) -> tuple[Array, Array]:
    """The rows kept and their float64 scores. `job.variant.form` is the kind of decay."""
    if job.variant.form == "gaussian decay":  # Below this, the factor rounds to 1.
        least = (float(np.finfo(boxes.dtype).eps) * strength) ** 0.5 / 4
    else:
        least = max(strength, 1e-300)
    decay = index.kernel_for(_decay, job.variant, boxes.dtype)
    tables = _indexed(job, boxes, groups, order, min(least, 1))
    keys, heap = scores.take(order), np.arange(len(order), dtype=np.int32)  # Sorted, so a heap.
    by_slot, keep = keys.take(tables[2]), np.empty(min(most, len(order)), np.int64)
    state = order, job.parameter, strength, floor, *_room(boxes), by_slot, heap, keys
    size, kept = len(order), 0
    while size and kept < len(keep):
        size, kept = decay(*tables, *state, size, keep, kept)
    return order[keep[:kept]].astype(np.int64), by_slot[tables[-1][keep[:kept]]]
