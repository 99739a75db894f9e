"""The kernel that scores every box of one set against every box of another."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Kernel,
    Out,
    Reals2,
    compile_kernel,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import (
    lane_count,
    load_block,
    load_row,
    load_rows,
    store_block,
    store_rows,
)
from ioukit._backends.threads import get_num_threads, in_parallel, ranges
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS

Array = Any
SERIAL_PAIRS = 300_000
"""Up to this many pairs, waking a second thread costs more than it saves."""
_MOST_PAIRS_PER_TASK = 1 << 25  # Lets Ctrl-C through.
_TILE = 2048  # Columns whose terms are kept at a time.
_FIRST = _SECOND = _PAIR = _LANES = _COLUMNS = _TERMS = SUPPLIED


def _matrix(
    a: Reals2, b: Reals2, parameter: float, out: Out[Reals2], rows: int, start: int, stop: int
) -> int:
    """Rows start..stop of `out`. Each `rows` boxes of `a` meet the next set of boxes in `b`."""
    width = out.shape[1]
    terms = np.empty((min(width, _TILE) + _LANES) * _TERMS, out.dtype)
    invalid = 0
    while start < stop:
        batch = start // rows
        end = min(stop, (batch + 1) * rows)
        # A row's last store runs on into the next row, which is cheaper than a partial store.
        # Taking tiles from right to left makes sure that what it spoils is written afterwards.
        left = (width - 1) // _TILE * _TILE
        while left >= 0:
            count = min(width - left, _TILE)
            blocks = (count + _LANES - 1) // _LANES
            for block in range(blocks):
                done = block * _LANES
                boxes = load_rows(b, batch * width + left + done, count - done, _COLUMNS)
                second, flags = _SECOND(boxes)
                store_block(terms, block, second)
                invalid |= flags[0]
            for row in range(start, end):
                first, flags = _FIRST(load_row(a, row, _COLUMNS))
                invalid |= flags[0]
                at = row * width + left
                for block in range(blocks):
                    value = _PAIR(first, load_block(terms, block, _TERMS), (parameter,))[0]
                    store_rows(out, at, stop * width - at, value)
                    at += _LANES
            left -= _TILE
        start = end
    return invalid


@functools.cache
def matrix_kernel(variant: jobs.Variant, real: Any) -> Kernel:
    dtype, staged = real.name, jobs.staged(variant)
    return compile_kernel(
        _matrix,
        dtype,
        variant,
        _FIRST=formula(staged.first, dtype),
        _SECOND=formula(staged.second, dtype),
        _PAIR=formula(staged.pair, dtype),
        _LANES=lane_count(dtype),
        _COLUMNS=FORMATS[variant.fmt].columns,
        _TERMS=staged.pair.input_sizes[1],
    )


def matrix(job: jobs.Job, a: Array, b: Array) -> tuple[Array, bool]:
    """The (..., N, M) values of contiguous arrays, and whether any box may be invalid."""
    rows, width = a.shape[-2], b.shape[-2]
    out = np.empty((*a.shape[:-1], width), a.dtype)
    if not out.size:
        return out, True
    compiled = matrix_kernel(job.variant, a.dtype)
    columns = a.shape[-1]
    args = a.reshape(-1, columns), b.reshape(-1, columns), job.parameter, out.reshape(-1, width)
    count = out.size // width
    pieces = min(get_num_threads(), -(-out.size // SERIAL_PAIRS))
    pieces = max(pieces, out.size // _MOST_PAIRS_PER_TASK)
    tasks = ranges(count, -(-count // pieces))
    return out, any(in_parallel(lambda part: compiled(*args, rows, *part), tasks))
