"""Clusters boxes as weighted boxes fusion does."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends.cpu import index
from ioukit._backends.cpu.compiler import SUPPLIED, Floats, Floats2, Ints, Longs, Out
from ioukit._backends.cpu.index import insert, score_found, search
from ioukit._backends.cpu.lanes import load_row
from ioukit._backends.threads import ranges
from ioukit._formulas.jobs import Job

Array = Any
_TOUCHES = _BOUNDS = _MEASURE = _LANES = _COLUMNS = SUPPLIED


def _cluster(
    nodes: Out[Floats],
    levels: Longs,
    rows: Ints,
    fused: Out[Floats2],
    boxes: Floats2,
    bounds: Floats2,
    groups: Ints,
    slots: Ints,
    weights: Floats,
    reach: Floats,
    parameter: float,
    threshold: float,
    found: Out[Ints],
    values: Out[Floats],
    totals: Out[Floats],
    cluster: Out[Ints],
    start: int,
    stop: int,
) -> None:
    """A cluster lives in the slot of its first box, and its rectangle grows as its mean moves."""
    for rank in range(start, stop):
        near = search(
            nodes, levels, _LANES, _TOUCHES, load_row(bounds, rank, 4), groups[rank], found
        )
        box, slot, best = load_row(boxes, rank, _COLUMNS), slots[rank], threshold
        score_found(_MEASURE, box, fused, _COLUMNS, found, near, _LANES, (parameter,), values)
        for k in range(near):
            if values[k] > best or (values[k] == best > threshold and rows[found[k]] < rows[slot]):
                slot, best = found[k], values[k]
        totals[slot] += weights[rank]
        if totals[slot] > 0:
            for k in range(_COLUMNS):
                fused[slot, k] += (boxes[rank, k] - fused[slot, k]) * (weights[rank] / totals[slot])
        moved = _BOUNDS(load_row(fused, slot, _COLUMNS), load_row(reach, 0, 5))[0]
        insert(nodes, levels, _LANES, slot, moved, np.float64(groups[rank]))
        cluster[rank] = rows[slot]


def clusters(
    job: Job, boxes: Array, weights: Array, groups: Array, threshold: float
) -> tuple[Array, Array]:
    """For float64 boxes by falling weight: the first box of each one's cluster, and a table
    in which that first box's row holds the cluster's weighted mean.
    """
    compiled = index.kernel_for(_cluster, job.variant, boxes.dtype)
    reach = index.reach_of(job, threshold or 1e-300, boxes.dtype)
    bounds = index.bounds_of(boxes, job.variant.fmt, reach)
    tree, count = index.build(boxes, bounds, groups, empty=True), len(boxes)
    slots, cluster = tree.slots(), np.empty(count, np.int32)
    room = *index.room(boxes), np.zeros(count)
    for part in ranges(count, 4096):
        compiled(
            *tree,
            boxes,
            bounds,
            groups,
            slots,
            weights,
            reach,
            job.parameter,
            threshold,
            *room,
            cluster,
            *part,
        )
    return cluster, tree.boxes[slots]
