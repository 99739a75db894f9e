"""NumPy arrays and lists, on the Numba kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends import cpu
from ioukit._formulas.jobs import Job
from ioukit._ops.checks import check_boxes, check_pair

Array = Any
xp = np
_FLOAT32, _FLOAT64 = np.dtype("float32"), np.dtype("float64")


def to_numpy(array: Array) -> Array:
    return np.asarray(array)


def working_type(array: Array) -> Any:
    dtype = array.dtype
    if dtype.kind in "iub" or (dtype.kind == "f" and dtype.itemsize > 4):
        return _FLOAT64
    if dtype.kind == "f" or dtype.name == "bfloat16":
        return _FLOAT32
    raise TypeError(f"expected real numbers, but got an array of {dtype}")


def floats(a: Array, b: Array) -> tuple[Array, Array]:
    a, b = np.asarray(a), np.asarray(b)
    dtype = a.dtype
    if dtype is b.dtype and (dtype is _FLOAT32 or dtype is _FLOAT64):
        return a, b
    dtype = np.promote_types(working_type(a), working_type(b))
    return a.astype(dtype, order="C", copy=False), b.astype(dtype, order="C", copy=False)


def like(values: Array, model: Array) -> Array:
    return np.asarray(values, model.dtype)


def _rows(boxes: Array) -> Array:
    rows = np.ascontiguousarray(boxes)
    return rows if rows.ndim == 2 else rows.reshape(-1, rows.shape[-1])


def loss(
    job: Job,
    pred: Array,
    target: Array,
    weight: Array | None,
    divisor: Array | None,
    with_gradient: bool,
    check: bool | None,
) -> tuple[Array, Array | None]:
    scale = None if divisor is None else 1 / float(divisor) if divisor else 0.0
    weights = None if weight is None else weight.ravel()
    wanted = (with_gradient, False, False)
    values, (grad, _, _), invalid = cpu.paired.paired(
        job, _rows(pred), _rows(target), weights, wanted, scale
    )
    if invalid and check is not False:
        check_pair(job.variant, pred, target, weight)
    if pred.ndim == 2:
        return values, grad
    if scale is None:
        values = values.reshape(pred.shape[:-1])[()]
    return values, None if grad is None else grad.reshape(pred.shape)


def paired(job: Job, a: Array, b: Array, check: bool | None) -> Array:
    return loss(job, a, b, None, None, False, check)[0]


def matrix(job: Job, a: Array, b: Array, check: bool | None) -> Array:
    values, invalid = cpu.matrix.matrix(job, np.ascontiguousarray(a), np.ascontiguousarray(b))
    if invalid and check is not False:
        check_pair(job.variant, a, b)
    return values


def convert(boxes: Array, from_fmt: str, to_fmt: str, check: bool | None) -> Array:
    converted, invalid = cpu.paired.convert(_rows(boxes), from_fmt, to_fmt)
    if invalid and check is not False:
        check_boxes(("boxes",), (boxes,), from_fmt)
    return converted.reshape(*boxes.shape[:-1], converted.shape[-1])
