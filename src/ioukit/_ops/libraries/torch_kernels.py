"""The Numba and Triton kernels on real tensors, outside autograd. CPU tensors are not copied."""

from __future__ import annotations

import importlib.util
from typing import Any

import torch
from torch import Tensor

from ioukit._backends import cpu, cuda
from ioukit._formulas.jobs import Job, Variant, Wanted
from ioukit._ops.checks import check_pair
from ioukit._ops.libraries import on_numpy

HAS_TRITON = importlib.util.find_spec("triton") is not None


def on_host(tensor: Tensor) -> bool:
    return tensor.is_cpu


def host(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.numpy(force=True)


def check_on_host(variant: Variant, a: Tensor, b: Tensor, weight: Tensor | None) -> None:
    check_pair(variant, host(a) if variant.form == "measure" else None, host(b), host(weight))


def paired(
    job: Job,
    a: Tensor,
    b: Tensor,
    weight: Tensor | None,
    wanted: Wanted,
    divisor: float | Tensor | None,
    check: bool | None,
) -> tuple[Tensor, list[Tensor | None]]:
    """The values, or their sum over `divisor`, and the wanted gradients of that."""
    if on_host(a):
        by = None if divisor is None else float(divisor)
        values, grads = on_numpy.rows(job, host(a), host(b), host(weight), wanted, by, check)
        return torch.from_numpy(values), [None if g is None else torch.from_numpy(g) for g in grads]
    if check:
        check_on_host(job.variant, a, b, weight)
    weight = None if weight is None else weight.contiguous()
    return cuda.paired.paired(job, a.contiguous(), b.contiguous(), weight, wanted, divisor)


def matrix(job: Job, a: Tensor, b: Tensor, check: bool | None) -> Tensor:
    if on_host(a):
        return torch.from_numpy(on_numpy.matrix(job, host(a), host(b), check))
    if check:
        check_on_host(job.variant, a, b, None)
    return cuda.matrix.matrix(job, a.contiguous(), b.contiguous())


def matrix_gradient(job: Job, a: Tensor, b: Tensor, upstream: Tensor, side: int) -> Tensor:
    if on_host(a):
        return torch.from_numpy(
            cpu.matrix_gradient.matrix_gradient(job, host(a), host(b), host(upstream), side)
        )
    return cuda.matrix.matrix_gradient(job, a.contiguous(), b.contiguous(), upstream, side)
