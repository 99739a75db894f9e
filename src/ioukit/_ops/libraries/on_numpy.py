"""NumPy arrays and lists, on the Numba kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends import cpu
from ioukit._formulas.boxes import ROTATED
from ioukit._formulas.jobs import Job, Wanted
from ioukit._ops.checks import check_boxes, check_pair

Array = Any
xp = np
_FLOAT32, _FLOAT64 = np.dtype("float32"), np.dtype("float64")


def to_numpy(array: Array) -> Array:
    return np.asarray(array)


def from_numpy(array: Array, *models: Array) -> Array:
    return array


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


def widest(array: Array) -> Array:
    return array.astype(np.float64, copy=False)


def like(values: Array, model: Array) -> Array:
    return np.asarray(values, model.dtype)


def _rows(boxes: Array) -> Array:
    boxes = np.ascontiguousarray(boxes)
    return boxes if boxes.ndim == 2 else boxes.reshape(-1, boxes.shape[-1])


def rows(
    job: Job,
    a: Array,
    b: Array,
    weight: Array | None,
    wanted: Wanted,
    divisor: float | None,
    check: bool | None,
) -> tuple[Array, list[Array | None]]:
    """The values, or their sum over `divisor`, and the wanted gradients of that."""
    scale = None if divisor is None else 1 / float(divisor) if divisor else 0.0
    weights = None if weight is None else weight.ravel()
    values, grads, invalid = cpu.paired.paired(job, _rows(a), _rows(b), weights, wanted, scale)
    if invalid and check is not False:
        check_pair(job.variant, a, b, weight)
    if scale == 0:  # Even a NaN row then counts for nothing.
        values, grads = (
            np.zeros_like(values),
            [None if grad is None else np.zeros_like(grad) for grad in grads],
        )
    if a.ndim == 2:
        return values, grads
    shapes = zip(grads, (a.shape, a.shape, a.shape[:-1]), strict=True)
    grads = [None if grad is None else grad.reshape(shape) for grad, shape in shapes]
    return values.reshape(a.shape[:-1]) if scale is None else values, grads


def loss(
    job: Job,
    pred: Array,
    target: Array,
    weight: Array | None,
    divisor: Array | None,
    with_gradient: bool,
    check: bool | None,
) -> tuple[Array, Array | None]:
    values, grads = rows(job, pred, target, weight, (with_gradient, False, False), divisor, check)
    return values if values.ndim else values[()], grads[0]


def paired(job: Job, a: Array, b: Array, check: bool | None) -> Array:
    return loss(job, a, b, None, None, False, check)[0]


_SMALL_PAIRS = 200_000
_ready: dict[tuple[Any, ...], tuple[Any, int, Array]] = {}


def small_matrix(a: Array, b: Array, fmt: str, measure: object) -> Array | None:
    try:
        kernel, columns, alone = _ready[fmt, measure, a.dtype]
        (height, in_a), (width, in_b) = a.shape, b.shape
        if in_a == columns == in_b and 0 < height * width <= _SMALL_PAIRS:
            values = np.empty((height, width), a.dtype)
            return values if kernel(a, b, 0.0, height, values, alone, False) else None
    except (AttributeError, KeyError, TypeError, ValueError):
        pass  # A first call, or arrays that need converting.
    return None


def matrix(job: Job, a: Array, b: Array, check: bool | None) -> Array:
    key = job.variant.fmt, job.variant.measure, a.dtype
    if key not in _ready and not job.parameter and job.variant.fmt not in ROTATED:
        kernel = cpu.matrix.matrix_kernel(job.variant, a.dtype)
        _ready[key] = kernel, a.shape[-1], cpu.matrix.ALONE
    values, invalid = cpu.matrix.matrix(job, np.ascontiguousarray(a), np.ascontiguousarray(b))
    if invalid and check is not False:
        check_pair(job.variant, a, b)
    return values


def convert(boxes: Array, from_fmt: str, to_fmt: str, check: bool | None) -> Array:
    converted, invalid = cpu.paired.convert(_rows(boxes), from_fmt, to_fmt)
    if invalid and check is not False:
        check_boxes(("boxes",), (boxes,), from_fmt)
    return converted.reshape(*boxes.shape[:-1], converted.shape[-1])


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
    """A few hundred plain boxes take less time than the general route's conversions and checks."""
    if (
        groups is not None
        or max_keep is not None
        or type(boxes) is not np.ndarray
        or type(scores) is not np.ndarray
    ):
        return None
    return cpu.suppression.few(job, boxes, scores, threshold, floor)
