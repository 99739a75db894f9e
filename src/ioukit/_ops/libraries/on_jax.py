"""JAX arrays. The formulas run as JAX operations, so every transformation applies to them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ioukit._backends import eager
from ioukit._formulas import jobs
from ioukit._formulas.jobs import Job
from ioukit._ops.checks import check_boxes, check_pair

Array = Any
xp = jnp
_JAX = eager.Library(
    jnp, lambda value, like: jnp.asarray(value, like.dtype), jax.lax.stop_gradient, by_masks=True
)


def to_numpy(array: Array) -> Array:
    return np.asarray(array)


def from_numpy(array: Array, *models: Array) -> Array:
    model = next(model for model in models if isinstance(model, jax.Array))
    return jax.device_put(array, next(iter(model.devices())))


def nms(*_: Any, **__: Any) -> None:
    return None


def _working_type(array: Array) -> Any:
    if jnp.issubdtype(array.dtype, jnp.complexfloating):
        raise TypeError(f"expected real numbers, but got an array of {array.dtype}")
    narrow = jnp.issubdtype(array.dtype, jnp.floating) and array.dtype.itemsize <= 4
    return np.float32 if narrow else jax.dtypes.canonicalize_dtype(np.float64)


def floats(a: Array, b: Array) -> tuple[Array, Array]:
    if type(a) is type(b) and a.dtype == b.dtype == np.float32:
        return a, b
    dtype = np.result_type(*(_working_type(x) for x in (a, b) if isinstance(x, jax.Array)))
    return jnp.asarray(a, dtype), jnp.asarray(b, dtype)


def widest(array: Array) -> Array:
    return array.astype(jax.dtypes.canonicalize_dtype(np.float64))


def like(values: Array, model: Array) -> Array:
    return jnp.asarray(values, model.dtype)


def _check(check: bool | None, examine: Callable[..., None], *arrays: Array) -> None:
    if check is False:
        return
    given = [array for array in arrays if array is not None]
    if any(isinstance(array, jax.core.Tracer) for array in given):
        if check:
            jax.debug.callback(lambda *values: examine(*map(np.asarray, values)), *given)
    elif check or all(device.platform == "cpu" for array in given for device in array.devices()):
        examine(*map(np.asarray, given))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _paired(
    job: Job, wanted: jobs.Wanted, a: Array, b: Array, weight: Array, divisor: Array
) -> Array:
    return eager.reduced(_JAX, jobs.paired(job.variant, wanted), job, a, b, weight, divisor)


def loss(
    job: Job,
    pred: Array,
    target: Array,
    weight: Array | None,
    divisor: Array | None,
    with_gradient: bool,
    check: bool | None,
) -> tuple[Array, Array | None]:
    _check(check, functools.partial(check_pair, job.variant, None), target, weight)
    return _paired(job, (with_gradient, False, False), pred, target, weight, divisor)


def paired(job: Job, a: Array, b: Array, check: bool | None) -> Array:
    _check(check, functools.partial(check_pair, job.variant), a, b)
    return _paired(job, jobs.NO_GRADIENT, a, b, None, None)[0]


@functools.partial(jax.jit, static_argnums=0)
def _matrix(job: Job, a: Array, b: Array) -> Array:
    return eager.matrix(_JAX, jobs.staged(job.variant), job, a, b)


def small_matrix(a: Array, b: Array, fmt: str, measure: object) -> None:
    return None


def matrix(job: Job, a: Array, b: Array, check: bool | None) -> Array:
    _check(check, functools.partial(check_pair, job.variant), a, b)
    return _matrix(job, a, b)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _convert(boxes: Array, from_fmt: str, to_fmt: str) -> Array:
    return eager.convert(_JAX, jobs.conversion(from_fmt, to_fmt), boxes)


def convert(boxes: Array, from_fmt: str, to_fmt: str, check: bool | None) -> Array:
    _check(check, lambda rows: check_boxes(("boxes",), (rows,), from_fmt), boxes)
    return _convert(boxes, from_fmt, to_fmt)
