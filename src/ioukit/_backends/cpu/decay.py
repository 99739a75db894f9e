"""Soft non-maximum suppression."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends.cpu import index
from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Floats,
    Ints,
    Longs,
    Out,
    Reals,
    Reals2,
    helper,
)
from ioukit._backends.cpu.index import TESTS_PER_CALL, remove, score_found, search
from ioukit._backends.cpu.lanes import (
    load_row,
)
from ioukit._formulas import jobs

Array = Any
_TOUCHES = _REVERSED = _LANES = _COLUMNS = SUPPLIED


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
    while size and kept < len(keep) and tests < TESTS_PER_CALL:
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
                score_found(
                    _REVERSED,
                    box,
                    boxes,
                    _COLUMNS,
                    found,
                    near,
                    _LANES,
                    (parameter, strength),
                    values,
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
    tables = index.ranked(job, boxes, groups, order, min(least, 1))
    keys, heap = scores.take(order), np.arange(len(order), dtype=np.int32)  # Sorted, so a heap.
    by_slot, keep = keys.take(tables[2]), np.empty(min(most, len(order)), np.int64)
    state = order, job.parameter, strength, floor, *index.room(boxes), by_slot, heap, keys
    size, kept = len(order), 0
    while size and kept < len(keep):
        size, kept = decay(*tables, *state, size, keep, kept)
    return order[keep[:kept]].astype(np.int64), by_slot[tables[-1][keep[:kept]]]
