"""Row-by-row kernels: a measure or loss with its gradients, and format conversion."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Kernel,
    Out,
    Reals,
    Reals2,
    compile_kernel,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import lane_count, lane_sum, load_rows, store_rows
from ioukit._backends.threads import in_parallel, ranges
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS

Array = Any
_ROWS_PER_TASK = 32768  # Fixed, so that sums do not depend on the number of threads.
_FORMULA = _TAME = _WILD = _LANES = _COLUMNS = _WEIGHTED = SUPPLIED


def _paired(
    a: Reals2,
    b: Reals2,
    weight: Reals,
    parameter: float,
    gamma: float,
    upstream: float,
    summed: bool,
    values: Out[Reals],
    grad_a: Out[Reals2],
    grad_b: Out[Reals2],
    grad_weight: Out[Reals],
    start: int,
    stop: int,
) -> tuple[float, int]:
    total, invalid = 0.0, 0
    for row in range(start, stop, _LANES):
        left = stop - row
        first, second = load_rows(a, row, left, _COLUMNS), load_rows(b, row, left, _COLUMNS)
        factor = load_rows(weight, row, left, 1) if _WEIGHTED else (1.0,)
        if _WILD(first, second)[0][0]:
            value, in_a, in_b, in_weight, flags = _FORMULA(
                first, second, factor, (parameter, gamma, upstream)
            )
            invalid |= flags[0]
        else:
            value, in_a, in_b, in_weight, _ = _TAME(
                first, second, factor, (parameter, gamma, upstream)
            )
        if summed:
            total += lane_sum(value[0], left)
        else:
            store_rows(values, row, left, value)
        store_rows(grad_a, row, left, in_a)
        store_rows(grad_b, row, left, in_b)
        store_rows(grad_weight, row, left, in_weight)
    return total, invalid


@functools.cache
def _paired_kernel(
    variant: jobs.Variant, wanted: jobs.Wanted, real: Any
) -> tuple[Kernel, Array, Array]:
    dtype = real.name
    compiled = compile_kernel(
        _paired,
        dtype,
        (variant, wanted),
        _FORMULA=formula(jobs.paired(variant, wanted), dtype),
        _TAME=formula(jobs.paired(variant, wanted, tame=True), dtype),
        _WILD=formula(jobs.wild(variant.fmt), dtype),
        _LANES=lane_count(dtype),
        _COLUMNS=FORMATS[variant.fmt].columns,
        _WEIGHTED=variant.weighted,
    )
    return compiled, np.empty(0, dtype), np.empty((0, 0), dtype)


def paired(
    job: jobs.Job,
    a: Array,
    b: Array,
    weight: Array | None = None,
    wanted: jobs.Wanted = jobs.NO_GRADIENT,
    scale: float | None = None,
) -> tuple[Array, list[Array | None], bool]:
    """The values, the wanted gradients, and whether any box was invalid.

    Takes contiguous (N, columns) arrays of one float type. With `scale`, the values are
    replaced by `scale` times their sum, and the gradients are those of that number.
    """
    count, dtype = len(a), a.dtype
    compiled, no_values, no_boxes = _paired_kernel(job.variant, wanted, dtype)
    summed = scale is not None
    upstream = 1.0 if scale is None else scale
    values = no_values if summed else np.empty(count, dtype)
    grad_a = np.empty(a.shape, dtype) if wanted[0] else no_boxes
    grad_b = np.empty(a.shape, dtype) if wanted[1] else no_boxes
    grad_weight = np.empty(count, dtype) if wanted[2] else no_values
    args = (a, b, no_values if weight is None else weight, job.parameter, job.gamma, upstream)
    outputs = (summed, values, grad_a, grad_b, grad_weight)
    if count <= _ROWS_PER_TASK:
        total, invalid = compiled(*args, *outputs, 0, count)
    else:
        tasks = ranges(count, _ROWS_PER_TASK)
        parts = in_parallel(lambda rows: compiled(*args, *outputs, *rows), tasks)
        total, invalid = map(sum, zip(*parts, strict=True))
    grads = [
        grad_a if wanted[0] else None,
        grad_b if wanted[1] else None,
        grad_weight if wanted[2] else None,
    ]
    return np.array(total * upstream, dtype) if summed else values, grads, invalid != 0


def _convert(boxes: Reals2, out: Out[Reals2], start: int, stop: int) -> int:
    invalid = 0
    for row in range(start, stop, _LANES):
        converted, flags = _FORMULA(load_rows(boxes, row, stop - row, _COLUMNS))
        store_rows(out, row, stop - row, converted)
        invalid |= flags[0]
    return invalid


@functools.cache
def _convert_kernel(from_fmt: str, to_fmt: str, real: Any) -> Kernel:
    dtype = real.name
    return compile_kernel(
        _convert,
        dtype,
        (from_fmt, to_fmt),
        _FORMULA=formula(jobs.conversion(from_fmt, to_fmt), dtype),
        _LANES=lane_count(dtype),
        _COLUMNS=FORMATS[from_fmt].columns,
    )


def convert(boxes: Array, from_fmt: str, to_fmt: str) -> tuple[Array, bool]:
    """The converted (N, columns) boxes, and whether any was invalid."""
    compiled = _convert_kernel(from_fmt, to_fmt, boxes.dtype)
    out = np.empty((len(boxes), FORMATS[to_fmt].columns), boxes.dtype)
    tasks = ranges(len(boxes), 4 * _ROWS_PER_TASK)
    return out, any(in_parallel(lambda rows: compiled(boxes, out, *rows), tasks))


def _scan(boxes: Reals2) -> bool:
    invalid = 0
    for row in range(0, len(boxes), _LANES):
        invalid |= _FORMULA(load_rows(boxes, row, len(boxes) - row, _COLUMNS))[1][0]
    return invalid != 0


@functools.cache
def _scan_kernel(fmt: str, dtype: Any) -> Kernel:
    check, columns = formula(jobs.conversion(fmt, fmt), dtype.name), FORMATS[fmt].columns
    return compile_kernel(
        _scan, dtype.name, fmt, _FORMULA=check, _LANES=lane_count(dtype), _COLUMNS=columns
    )


def any_invalid(boxes: Array, fmt: str) -> bool:
    return _scan_kernel(fmt, boxes.dtype)(boxes)
