"""The row-by-row kernel: a measure or loss with its gradients. It never waits for the host."""

import functools

import torch
import triton.language as tl

from ioukit._backends.cuda.emit import formula
from ioukit._backends.cuda.launching import (
    Launcher,
    kernel,
    load_rows,
    scalar,
    store_rows,
    type_name,
)
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS

_BLOCK = 512
_ONE_PROGRAM_ROWS = 8192  # Up to here, one program is quicker than a second launch to add up parts.


@kernel
def _paired(
    a: tl.tensor,
    b: tl.tensor,
    weight: tl.tensor,
    divisor: tl.tensor,
    values: tl.tensor,
    grad_a: tl.tensor,
    grad_b: tl.tensor,
    grad_weight: tl.tensor,
    count: tl.int64,
    parameter: tl.float64,
    gamma: tl.float64,
    scale: tl.float64,
    FORMULA: tl.constexpr,
    COLUMNS: tl.constexpr,
    WEIGHTED: tl.constexpr,
    DIVIDED: tl.constexpr,
    SUMMED: tl.constexpr,
    IN_A: tl.constexpr,
    IN_B: tl.constexpr,
    IN_WEIGHT: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    upstream = scalar(scale, a)
    if DIVIDED:
        by = tl.load(divisor).to(tl.float64)
        upstream = tl.where(by == 0, 0.0, 1.0 / tl.where(by == 0, 1.0, by)).to(upstream.dtype)
    numbers = (scalar(parameter, a), scalar(gamma, a), upstream)
    total = tl.zeros((BLOCK,), tl.float64)
    start = tl.program_id(0).to(tl.int64) * BLOCK
    while start < count:
        rows = start + tl.arange(0, BLOCK)
        valid = rows < count
        counts = rows < tl.where(upstream == 0, 0, count)  # Over 0, even a NaN row gives 0.
        factor = load_rows(weight, rows, valid, 1) if WEIGHTED else (upstream,)
        results = FORMULA(
            load_rows(a, rows, counts, COLUMNS),
            load_rows(b, rows, counts, COLUMNS),
            factor,
            numbers,
        )
        if SUMMED:
            total += tl.where(valid, results[0][0], 0.0).to(tl.float64)
        else:
            store_rows(values, rows, valid, results[0], 1)
        if IN_A:
            store_rows(grad_a, rows, valid, results[1], COLUMNS)
        if IN_B:
            store_rows(grad_b, rows, valid, results[2], COLUMNS)
        if IN_WEIGHT:
            store_rows(grad_weight, rows, valid, results[3], 1)
        start += tl.num_programs(0) * BLOCK
    if SUMMED:
        tl.store(values + tl.program_id(0), (tl.sum(total) * upstream).to(upstream.dtype))


@functools.cache
def _launcher(
    variant: jobs.Variant, wanted: jobs.Wanted, dtype: str, summed: bool, divided: bool
) -> Launcher:
    return Launcher(
        _paired,
        warps=16,
        FORMULA=formula(jobs.paired(variant, wanted), dtype),
        COLUMNS=FORMATS[variant.fmt].columns,
        WEIGHTED=variant.weighted,
        DIVIDED=divided,
        SUMMED=summed,
        IN_A=wanted[0],
        IN_B=wanted[1],
        IN_WEIGHT=wanted[2],
        BLOCK=_BLOCK,
    )


def paired(
    job: jobs.Job,
    a: torch.Tensor,
    b: torch.Tensor,
    weight: torch.Tensor | None,
    wanted: jobs.Wanted,
    divisor: float | torch.Tensor | None,
) -> tuple[torch.Tensor, list[torch.Tensor | None]]:
    """The values and the wanted gradients of contiguous (..., columns) tensors.

    With `divisor`, the values are replaced by their sum over it, or by 0 if it is 0.
    """
    count, summed, divided = (
        a.numel() // a.shape[-1],
        divisor is not None,
        isinstance(divisor, torch.Tensor),
    )
    programs = (
        1
        if not count or (summed and count <= _ONE_PROGRAM_ROWS)
        else min(-(-count // _BLOCK), 2048)
    )
    values = a.new_empty((programs if programs > 1 else ()) if summed else a.shape[:-1])
    grads = [
        torch.empty_like(a) if wanted[0] else None,
        torch.empty_like(a) if wanted[1] else None,
        a.new_empty(a.shape[:-1]) if wanted[2] else None,
    ]
    scale = 1.0 if divided or divisor is None else 1 / divisor if divisor else 0.0
    arrays = (a, b, weight, divisor if divided else None, values, *grads)
    _launcher(job.variant, wanted, type_name(a), summed, divided)(
        programs,
        tuple(a if array is None else array for array in arrays),
        count,
        job.parameter,
        job.gamma,
        scale,
    )
    return values.sum() if summed and programs > 1 else values, grads
