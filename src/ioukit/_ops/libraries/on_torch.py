"""torch tensors. Each call takes the fastest route that is right for what is going on around it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ioukit._backends import cuda
from ioukit._formulas.boxes import FORMATS, ROTATED
from ioukit._formulas.jobs import NO_GRADIENT, Job, Variant
from ioukit._ops.libraries import on_numpy
from ioukit._ops.libraries import torch_kernels as kernels
from ioukit._ops.libraries import torch_plain as plain
from ioukit._ops.libraries.torch_ops import Matrix, Paired, spelled

Array = Any
xp = torch
DIRECT, OPERATOR, PLAIN = range(3)
_ORDINARY = (Tensor, torch.nn.Parameter, type(None))


def to_numpy(array: Tensor) -> Array:
    return (array.float() if array.dtype is torch.bfloat16 else array).numpy(force=True)


def _same_device(a: Tensor, b: Tensor) -> None:
    if a.device != b.device:
        raise ValueError(f"the tensors are on {a.device} and {b.device}: move them to one device")


def from_numpy(array: Array, *models: Array) -> Tensor:
    tensors, result = (
        [model for model in models if isinstance(model, Tensor)],
        torch.from_numpy(array),
    )
    _same_device(tensors[0], tensors[-1])
    return (
        result
        if tensors[0].is_cpu
        else (result.float() if tensors[0].is_mps and result.is_floating_point() else result).to(
            tensors[0].device
        )
    )


def _working_type(tensor: Tensor) -> torch.dtype:
    if tensor.is_complex():
        raise TypeError(f"expected real numbers, but got a tensor of {tensor.dtype}")
    narrow = tensor.is_floating_point() and tensor.dtype != torch.float64
    return torch.float32 if narrow or tensor.is_mps else torch.float64


def floats(a: Array, b: Array) -> tuple[Tensor, Tensor]:
    if (
        type(a) is type(b) is Tensor
        and a.dtype is b.dtype is torch.float32
        and a.is_cpu
        and b.is_cpu
    ):
        return a, b
    if not isinstance(a, Tensor):
        return floats(b, a)[::-1]
    if not isinstance(b, Tensor):
        a = a.to(_working_type(a))
        return a, like(b, a)
    _same_device(a, b)
    if a.dtype == b.dtype and a.dtype in (torch.float32, torch.float64):
        return a, b
    dtype = torch.promote_types(_working_type(a), _working_type(b))
    return a.to(dtype), b.to(dtype)


def widest(array: Tensor) -> Tensor:
    return array if array.is_mps else array.double()


def like(values: Array, model: Tensor) -> Tensor:
    if isinstance(values, int | float):
        if torch.compiler.is_compiling():  # `new_full` would compile anew for each value.
            return model.new_ones(()) * values
        return model.new_full((), values)
    if isinstance(values, Tensor) and values.ndim:
        _same_device(model, values)
    return torch.as_tensor(values, dtype=model.dtype, device=model.device)


def has_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu or (tensor.is_cuda and kernels.HAS_TRITON)


@torch.compiler.assume_constant_result
def _exporting() -> bool:
    """Asked outside the graph, as in torch 2.11 it is always true inside one."""
    return torch.compiler.is_exporting()


def route(a: Tensor, b: Tensor, weight: Tensor | None = None) -> int:
    """Exporters, torch.func and forward mode cannot see through a kernel, and some fail silently.

    Two of these tests are private to torch, so test_torch.py holds them.
    """
    if (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or not has_kernels(a)
    ):
        return PLAIN
    if torch.compiler.is_compiling():
        return PLAIN if _exporting() else OPERATOR
    if torch.jit.is_tracing():
        return PLAIN
    ordinary = type(a) in _ORDINARY and type(b) in _ORDINARY and type(weight) in _ORDINARY
    return DIRECT if ordinary and not torch._C._len_torch_dispatch_stack() else OPERATOR


def _checks(check: bool | None, a: Tensor) -> bool:
    """Whether a call that is not direct checks its boxes."""
    if check is None:
        traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        return a.is_cpu and not traced and not torch._C._are_functorch_transforms_active()
    if check and (_exporting() or torch.jit.is_tracing()):
        raise ValueError("an exported model cannot check its boxes: leave out check=True")
    return check


def _checked(
    result: Tensor, job: Job, a: Tensor, b: Tensor, weight: Tensor | None, check: bool | None
) -> Tensor:
    if not _checks(check, a):
        return result
    weight = None if weight is None else weight.detach()
    return result + torch.ops.ioukit.check(a.detach(), b.detach(), weight, *spelled(job))


def loss(
    job: Job,
    pred: Tensor,
    target: Tensor,
    weight: Tensor | None,
    divisor: Array | None,
    with_gradient: bool,
    check: bool | None,
) -> tuple[Tensor, Tensor | None]:
    way, tracked = route(pred, target, weight), torch.is_grad_enabled()
    wanted = NO_GRADIENT
    if tracked:
        wanted = (
            pred.requires_grad,
            target.requires_grad,
            weight is not None and weight.requires_grad,
        )
    learned_divisor = (
        tracked
        and type(divisor) is not int
        and isinstance(divisor, Tensor)
        and divisor.requires_grad
    )
    if way == DIRECT and not learned_divisor:
        if wanted == NO_GRADIENT:
            only = (with_gradient, False, False)
            values, grads = kernels.paired(job, pred, target, weight, only, divisor, check)
            return values, grads[0]
        if not with_gradient:
            return Paired.apply(pred, target, weight, (job, divisor, check)), None
    if way == PLAIN or with_gradient:  # A gradient that is itself to be differentiated.
        values, grad = plain.loss(job, pred, target, weight, divisor, with_gradient)
        return _checked(values, job, pred, target, weight, check), grad
    options = wanted, divisor is not None, _checks(check, pred), *spelled(job)
    values = torch.ops.ioukit.paired(pred, target, weight, *options)[0]
    return values if divisor is None else plain.divided(values, divisor), None


def paired(job: Job, a: Tensor, b: Tensor, check: bool | None) -> Tensor:
    return loss(job, a, b, None, None, False, check)[0]


def small_matrix(a: Tensor, b: Tensor, fmt: str, measure: object) -> Tensor | None:
    if not (a.is_cpu and b.is_cpu) or route(a, b) != DIRECT or a.requires_grad or b.requires_grad:
        return None
    try:
        values = on_numpy.small_matrix(a.numpy(), b.numpy(), fmt, measure)
    except TypeError:  # NumPy has no bfloat16.
        return None
    return None if values is None else torch.from_numpy(values)


def matrix(job: Job, a: Tensor, b: Tensor, check: bool | None) -> Tensor:
    way = route(a, b)
    if way == PLAIN:
        return _checked(plain.matrix(job, a, b), job, a, b, None, check)
    if way == OPERATOR:
        return torch.ops.ioukit.matrix(a, b, _checks(check, a), *spelled(job))
    if (a.requires_grad or b.requires_grad) and torch.is_grad_enabled():
        return Matrix.apply(a, b, (job, check))
    return kernels.matrix(job, a, b, check)


def convert(boxes: Tensor, from_fmt: str, to_fmt: str, check: bool | None) -> Tensor:
    if boxes.is_cpu and not boxes.requires_grad and route(boxes, boxes) == DIRECT:
        return torch.from_numpy(on_numpy.convert(boxes.numpy(), from_fmt, to_fmt, check))
    job = Job(Variant("iou", from_fmt))
    return _checked(plain.convert(boxes, from_fmt, to_fmt), job, boxes, boxes, None, check)


def nms(
    job: Job,
    boxes: Array,
    scores: Array,
    groups: Array | None,
    threshold: float,
    floor: float,
    max_keep: int | None,
    check: bool,
) -> Array | None:
    if not (isinstance(boxes, Tensor) and isinstance(scores, Tensor)):
        return None
    if kernels.on_host(boxes) and scores.is_cpu:
        arrays = to_numpy(boxes), to_numpy(scores)
        keep = on_numpy.nms(job, *arrays, groups, threshold, floor, max_keep, check)
        return None if keep is None else torch.from_numpy(keep)
    _same_device(boxes, scores)
    count = scores.numel()
    if not (
        has_kernels(boxes)
        and count
        and scores.ndim == 1
        and boxes.shape == (count, FORMATS[job.variant.fmt].columns)
    ):
        return None
    if groups is not None:
        if not isinstance(groups, Tensor) or groups.shape != scores.shape:
            return None
        _same_device(boxes, groups)
        groups = (
            groups.unique(return_inverse=True)[1] if groups.is_floating_point() else groups.long()
        ).contiguous()
    if not (max_keep is None or (isinstance(max_keep, int) and max_keep > 0)):
        return None
    if not boxes.dtype is scores.dtype is torch.float32:
        boxes, scores = boxes.to(_working_type(boxes)), scores.to(_working_type(scores))
    boxes, scores = boxes.contiguous(), scores.contiguous()
    boxes = widest(boxes) if job.variant.fmt in ROTATED else boxes
    keep, invalid = cuda.suppression.nms(
        job, boxes, scores, groups, threshold, floor, min(max_keep or count, count)
    )
    return None if invalid and check else keep
