"""The gradient of a matrix of measures, computed afresh so that nothing of size N x M is kept."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import SUPPLIED, Kernel, Out, Reals2, compile_kernel
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import lane_count, load_row, load_rows, store_rows
from ioukit._backends.threads import in_parallel, ranges
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS

Array = Any
_PAIRS_PER_TASK = 1 << 16
_FORMULA = _LANES = _COLUMNS = SUPPLIED


def _gradient(
    own: Reals2,
    others: Reals2,
    upstream: Reals2,
    parameter: float,
    out: Out[Reals2],
    start: int,
    stop: int,
) -> None:
    """`upstream` has a row for each of `others`, and a column for each own box of its batch."""
    height = upstream.shape[1]
    width = len(others) // (len(own) // height)
    while start < stop:
        batch = start // height
        left = min(stop, (batch + 1) * height) - start
        box, totals = load_rows(own, start, left, _COLUMNS), load_rows(out, start, left, _COLUMNS)
        for other in range(batch * width, (batch + 1) * width):
            factor = load_rows(upstream, other * height + start % height, left, 1)[0]
            totals = _FORMULA(box, load_row(others, other, _COLUMNS), totals, (parameter, factor))[
                0
            ]
        store_rows(out, start, left, totals)
        start += min(left, _LANES)


@functools.cache
def _gradient_kernel(variant: jobs.Variant, side: int, dtype: str) -> Kernel:
    return compile_kernel(
        _gradient,
        dtype,
        (variant, side),
        _FORMULA=formula(jobs.gradient_step(variant, side), dtype),
        _LANES=lane_count(dtype),
        _COLUMNS=FORMATS[variant.fmt].columns,
    )


def matrix_gradient(job: jobs.Job, a: Array, b: Array, upstream: Array, side: int) -> Array:
    """The gradient of `(matrix(a, b) * upstream).sum()` in `a` (side 0) or `b` (side 1)."""
    own, others, upstream = (b, a, upstream) if side else (a, b, upstream.swapaxes(-1, -2))
    out = np.zeros(own.shape, own.dtype)
    if upstream.size:
        compiled = _gradient_kernel(job.variant, side, a.dtype.name)
        flat = [
            np.ascontiguousarray(x).reshape(-1, x.shape[-1]) for x in (own, others, upstream, out)
        ]
        tasks = ranges(len(flat[0]), 16 * (_PAIRS_PER_TASK // 16 // others.shape[-2] + 1))
        in_parallel(lambda rows: compiled(*flat[:3], job.parameter, flat[3], *rows), tasks)
    return out
