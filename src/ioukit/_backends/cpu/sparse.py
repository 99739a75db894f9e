"""All pairs at or above a value, found through the spatial index."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ioukit._backends.cpu import index
from ioukit._backends.cpu.compiler import SUPPLIED, Ints, Longs, Out, Reals, Reals2
from ioukit._backends.cpu.index import TESTS_PER_CALL, score_found, search
from ioukit._backends.cpu.lanes import load_row
from ioukit._backends.threads import in_parallel, ranges
from ioukit._formulas.jobs import Job

Array = Any
_TOUCHES = _MEASURE = _LANES = _COLUMNS = SUPPLIED
_ROWS_PER_TASK = 16384
_PAIRS_PER_CALL = 1 << 17


def _pairs(
    a: Reals2,
    bounds: Reals2,
    groups: Ints,
    nodes: Reals,
    levels: Longs,
    rows: Ints,
    b: Reals2,
    parameter: float,
    least: float,
    row: int,
    stop: int,
    found: Out[Ints],
    keys: Out[Longs],
    values: Out[Reals],
) -> tuple[int, int]:
    """Writes pairs as row << 32 | column while there is room. Returns the next row and count."""
    count = tests = 0
    while row < stop and count + len(b) <= len(keys) and tests < TESTS_PER_CALL:
        near = search(nodes, levels, _LANES, _TOUCHES, load_row(bounds, row, 4), groups[row], found)
        box, first = load_row(a, row, _COLUMNS), count
        score_found(_MEASURE, box, b, _COLUMNS, found, near, _LANES, (parameter,), values[first:])
        for k in range(near):
            keys[count], values[count] = row << 32 | rows[found[k]], values[first + k]
            count += values[count] >= least
        row, tests = row + 1, tests + near
    return row, count


def pairs(
    job: Job,
    a: Array,
    b: Array,
    least: float,
    groups: tuple[Array, Array],
    afford: Callable[[float], None],
) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the pairs within a group, in row-major order.

    `afford` is given the expected number of pairs, early and as it grows, and may raise.
    """
    compiled, reach = (
        index.kernel_for(_pairs, job.variant, a.dtype),
        index.reach_of(job, least, a.dtype),
    )
    bounds = index.bounds_of(a, job.variant.fmt, reach)
    tree = index.build(b, index.bounds_of(b, job.variant.fmt, reach), groups[1])
    counts: list[int] = []

    def scan(
        boxes: tuple[Array, ...], row: int, stop: int, weight: int = 1
    ) -> list[tuple[Array, Array]]:
        found, parts = index.room(b)[0], []
        keys, values = (np.empty(len(b) + _PAIRS_PER_CALL, kind) for kind in (np.int64, a.dtype))
        while row < stop:
            row, count = compiled(
                *boxes, *tree, job.parameter, least, row, stop, found, keys, values
            )
            counts.append(count * weight)
            afford(sum(counts))
            order = keys[:count].argsort()
            parts.append((keys.take(order), values.take(order)))
        return parts

    if len(a) * len(b) > 1e8 and len(a) > 1024:
        sample = np.random.default_rng(0).integers(len(a), size=256)
        scan((a[sample], bounds[sample], groups[0][sample]), 0, len(sample), len(a) // 512)
        counts.clear()
    tasks = ranges(len(a), min(_ROWS_PER_TASK, max(len(a) // 4, 2000)))
    runs = in_parallel(lambda rows: scan((a, bounds, groups[0]), *rows), tasks)
    keys, values = map(np.concatenate, zip(*(part for run in runs for part in run), strict=True))
    return keys >> 32, keys & (2**32 - 1), values
