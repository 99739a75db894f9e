"""The kernels as differentiable torch operators, which torch.compile can place in a graph.

Eager calls on ordinary tensors use `Paired` and `Matrix`, as the dispatcher would double the
time of a small loss.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ioukit._formulas.jobs import Job, Variant, Wanted
from ioukit._ops.libraries import torch_kernels as kernels
from ioukit._ops.libraries import torch_plain as plain

_JOB = "str measure, str fmt, str form, bool focal, bool weighted, float parameter, float gamma"
# Unlike `custom_op`, this does not import torch's compiler on first use.
_library = torch.library.Library("ioukit", "DEF")


def spelled(job: Job) -> tuple[Any, ...]:
    """A job as the last arguments of an operator."""
    return (*job.variant, job.parameter, job.gamma)


def _job(fields: Sequence[Any]) -> Job:
    return Job(Variant(*fields[-7:-2]), *fields[-2:])


def define(name: str, arguments: str, returns: str, real: Any, fake: Any) -> None:
    _library.define(f"{name}({arguments}, {_JOB}) -> {returns}")
    _library.impl(name, lambda *args: real(_job(args), *args[:-7]), "CompositeExplicitAutograd")
    torch.library.register_fake(f"ioukit::{name}", lambda *args: fake(*args[:-7]), lib=_library)


def _scaled(grads: Sequence[Tensor | None], upstream: Tensor) -> list[Tensor | None]:
    by_row = upstream[..., None] if upstream.ndim else upstream
    factors = by_row, by_row, upstream
    return [
        None if grad is None else grad * factor for grad, factor in zip(grads, factors, strict=True)
    ]


class Paired(torch.autograd.Function):
    """Value and gradients in one pass, so that backward only scales."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, weight: Tensor | None, options: Any) -> Tensor:
        ctx.job, ctx.divisor, check = options
        values, ctx.grads = kernels.paired(
            ctx.job, a, b, weight, ctx.needs_input_grad[:3], ctx.divisor, check
        )
        ctx.save_for_backward(a, b, weight)
        return values

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad[:3]
        if torch.is_grad_enabled():
            if ctx.divisor is not None:
                upstream = plain.divided(upstream, ctx.divisor)
            a, b, weight = ctx.saved_tensors
            return *_scaled(plain.gradients(ctx.job, a, b, weight, wanted), upstream), None
        # Giving the gradients away saves copying them. A second backward computes them again.
        grads, ctx.grads = ctx.grads, None
        if grads is None:
            a, b, weight = ctx.saved_tensors
            grads = kernels.paired(ctx.job, a, b, weight, wanted, ctx.divisor, False)[1]
        return *(grads if _is_one(upstream) else _scaled(grads, upstream)), None


def _is_one(upstream: Tensor) -> bool:
    try:
        return not upstream.ndim and upstream.is_cpu and upstream.item() == 1
    except RuntimeError:  # Under vmap it stands for many numbers.
        return False


def _paired(
    job: Job, a: Tensor, b: Tensor, weight: Tensor | None, wanted: Any, summed: bool, check: bool
) -> Any:
    values, grads = kernels.paired(job, a, b, weight, tuple(wanted), 1 if summed else None, check)
    return values, *(a.new_empty(0) if grad is None else grad for grad in grads)


def _paired_shapes(
    a: Tensor, b: Tensor, weight: Tensor | None, wanted: Wanted, summed: bool, check: bool
) -> Any:
    shapes = zip((a.shape, a.shape, a.shape[:-1]), wanted, strict=True)
    return a.new_empty(() if summed else a.shape[:-1]), *(
        a.new_empty(shape if want else 0) for shape, want in shapes
    )


def _save_paired(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.job, ctx.wanted = _job(inputs), tuple(inputs[3])
    ctx.save_for_backward(*inputs[:3], *output[1:])
    ctx.mark_non_differentiable(*output[1:])


def _paired_backward(ctx: Any, upstream: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    a, b, weight, *saved = ctx.saved_tensors
    if torch.is_grad_enabled():
        grads = plain.gradients(ctx.job, a, b, weight, ctx.wanted)
    else:
        grads = [grad if want else None for grad, want in zip(saved, ctx.wanted, strict=True)]
    return *_scaled(grads, upstream), *[None] * 10


def _save_matrix(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.job = _job(inputs)
    ctx.save_for_backward(*inputs[:2])


def _matrix_gradients(ctx: Any, upstream: Tensor, direct: bool) -> list[Tensor | None]:
    a, b = ctx.saved_tensors
    wanted = (ctx.needs_input_grad[0], ctx.needs_input_grad[1], False)
    if torch.is_grad_enabled():
        pairs = _scaled(
            plain.gradients(ctx.job, a.unsqueeze(-2), b.unsqueeze(-3), None, wanted), upstream
        )
        return [
            None if grad is None else grad.sum(-2 - side) for side, grad in enumerate(pairs[:2])
        ]

    def gradient(side: int) -> Tensor:
        if direct:
            return kernels.matrix_gradient(ctx.job, a, b, upstream, side)
        return torch.ops.ioukit.matrix_gradient(a, b, upstream, side, *spelled(ctx.job))

    return [gradient(side) if wanted[side] else None for side in (0, 1)]


def _matrix_backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    return *_matrix_gradients(ctx, upstream, False), *[None] * 8


class Matrix(torch.autograd.Function):
    """The `matrix` operator without the dispatcher."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, options: tuple[Job, bool | None]) -> Tensor:
        ctx.job, check = options
        ctx.save_for_backward(a, b)
        return kernels.matrix(ctx.job, a, b, check)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        # A tensor that stands for a batch or for a trace has no memory for a kernel to read.
        direct = type(upstream) is Tensor and torch._C._has_storage(upstream)
        direct = direct and not torch._C._len_torch_dispatch_stack()
        return *_matrix_gradients(ctx, upstream, direct), None


def _check(job: Job, a: Tensor, b: Tensor, weight: Tensor | None) -> Tensor:
    kernels.check_on_host(job.variant, a, b, weight)
    return a.new_zeros(())


def _check_batch(info: Any, axes: Sequence[int | None], *args: Any) -> tuple[Tensor, None]:
    def batch_first(tensor: Tensor | None, axis: int | None) -> Tensor | None:
        if tensor is None:
            return None
        return (
            tensor.expand(info.batch_size, *tensor.shape)
            if axis is None
            else tensor.movedim(axis, 0)
        )

    return torch.ops.ioukit.check(*map(batch_first, args[:3], axes), *args[3:]), None


define(
    "paired",
    "Tensor a, Tensor b, Tensor? weight, bool[] wanted, bool summed, bool check",
    "(Tensor, Tensor, Tensor, Tensor)",
    _paired,
    _paired_shapes,
)
define(
    "matrix",
    "Tensor a, Tensor b, bool check",
    "Tensor",
    kernels.matrix,
    lambda a, b, check: a.new_empty((*a.shape[:-1], b.shape[-2])),
)
define(
    "matrix_gradient",
    "Tensor a, Tensor b, Tensor upstream, int side",
    "Tensor",
    kernels.matrix_gradient,
    lambda a, b, upstream, side: a.new_empty((b if side else a).shape),
)
# Returns 0, so that adding it to a result keeps the check in a compiled graph.
define(
    "check", "Tensor a, Tensor b, Tensor? weight", "Tensor", _check, lambda a, *_: a.new_empty(())
)
torch.library.register_autograd(
    "ioukit::paired", _paired_backward, setup_context=_save_paired, lib=_library
)
torch.library.register_autograd(
    "ioukit::matrix", _matrix_backward, setup_context=_save_matrix, lib=_library
)
torch.library.register_vmap("ioukit::check", _check_batch, lib=_library)
