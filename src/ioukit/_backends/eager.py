"""Runs recorded formulas with the functions of NumPy, torch or JAX, one step at a time.

These libraries split ties in `minimum` and `maximum` as the formulas require, so their own
autodiff gives the same gradients as the compiled kernels, and higher derivatives too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ioukit._formulas.jobs import Job, Staged
from ioukit._formulas.program import Operations, Program, run

Array = Any


class Library(NamedTuple):
    """An array namespace, with the things for which libraries share no name."""

    xp: Any
    scalar_like: Callable[[float, Array], Array]
    stop_gradient: Callable[[Array], Array]
    by_masks: bool = False
    """Whether to part and join the columns of rotated boxes by masks. With slices and `stack`,
    XLA computes a shared step anew for each of its users, in time exponential in the depth."""


NUMPY = Library(np, lambda value, like: like.dtype.type(value), lambda x: x)


def _operations(library: Library, like: Array) -> Operations:
    xp = library.xp
    zero, one = library.scalar_like(0.0, like), library.scalar_like(1.0, like)

    # Autodiff also visits the side that `where` discards, so each guard is on the argument.
    def ratio(numerator: Array, denominator: Array) -> Array:
        empty = denominator == 0
        return xp.where(empty, zero, numerator / xp.where(empty, one, denominator))

    def sqrt(x: Array) -> Array:
        return xp.where(x == 0, zero, xp.sqrt(xp.where(x == 0, one, x)))

    def atan2(y: Array, x: Array) -> Array:
        longer = library.stop_gradient(xp.maximum(x, y))  # Keeps x² + y² from underflowing.
        return xp.arctan2(ratio(y, longer), xp.where(longer == 0, one, ratio(x, longer)))

    return {
        "constant": lambda value: library.scalar_like(value, like),
        "tiny": lambda: library.scalar_like(float(xp.finfo(like.dtype).tiny), like),
        "epsilon": lambda: library.scalar_like(float(xp.finfo(like.dtype).eps), like),
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
        "negative": operator.neg,
        "less": operator.lt,
        "less_equal": operator.le,
        "equal": operator.eq,
        "logical_and": operator.and_,
        "logical_or": operator.or_,
        "logical_not": operator.invert,
        "where": xp.where,
        "minimum": xp.minimum,
        "maximum": xp.maximum,
        "exp": xp.exp,
        "expm1": xp.expm1,
        "log": xp.log,
        "sin": xp.sin,
        "cos": xp.cos,
        "rint": lambda x: xp.round(library.stop_gradient(x)),
        "with_gradient_of": lambda x, same: (
            library.stop_gradient(x) + (same - library.stop_gradient(same))
        ),
        "ratio": ratio,
        "sqrt": sqrt,
        "atan2": atan2,
        "stop_gradient": library.stop_gradient,
    }


def columns(boxes: Array) -> list[Array]:
    return [boxes[..., k] for k in range(boxes.shape[-1])]


def _parted(library: Library, boxes: Array) -> list[Array]:
    xp, count = library.xp, boxes.shape[-1]
    if not library.by_masks or count == 4:
        return columns(boxes)
    return [xp.where(xp.arange(count) == k, boxes, 0).sum(-1) for k in range(count)]


def _joined(library: Library, parts: Sequence[Array]) -> Array:
    xp, joined = library.xp, parts[0][..., None]
    if not library.by_masks or len(parts) == 4:
        return xp.stack(parts, -1)
    for k, part in enumerate(parts):
        joined = xp.where(xp.arange(len(parts)) == k, part[..., None], joined)
    return joined


def apply(library: Library, program: Program, *inputs: Sequence[Array]) -> list[list[Array]]:
    """Run a program on arrays that broadcast together, in the type of the first one."""
    return run(program, _operations(library, inputs[0][0]), *inputs)


def paired(
    library: Library,
    program: Program,
    a: Array,
    b: Array,
    weight: Array | None,
    numbers: Sequence[float],
) -> list[Array]:
    """The value and the three gradients of a `jobs.paired` program; None for those it lacks."""
    scalars = [library.scalar_like(number, a) for number in numbers]
    values, *box_grads, weight_grad, _ = apply(
        library, program, _parted(library, a), _parted(library, b), [weight], scalars
    )
    stacked = [_joined(library, grad) if grad else None for grad in box_grads]
    return [values[0], *stacked, weight_grad[0] if weight_grad else None]


def divided(library: Library, total: Array, divisor: Array) -> Array:
    """`total` over `divisor`, or 0 with a graph where that is 0."""
    return _operations(library, total)["ratio"](total, library.scalar_like(0.0, total) + divisor)


def reduced(
    library: Library, program: Program, job: Job, a: Array, b: Array, weight: Array, divisor: Array
) -> tuple[Array, Array | None]:
    """The values, or their sum over `divisor`, and the gradient of that in `a` if recorded."""
    values, grad, _, _ = paired(library, program, a, b, weight, (job.parameter, job.gamma, 1.0))
    if divisor is None:
        return values, grad
    return divided(library, values.sum(), divisor), None if grad is None else divided(
        library, grad, divisor
    )


def matrix(library: Library, staged: Staged, job: Job, a: Array, b: Array) -> Array:
    first = apply(library, staged.first, _parted(library, a[..., :, None, :]))[0]
    second = apply(library, staged.second, _parted(library, b[..., None, :, :]))[0]
    return apply(library, staged.pair, first, second, [library.scalar_like(job.parameter, a)])[0][0]


def convert(library: Library, program: Program, boxes: Array) -> Array:
    return _joined(library, apply(library, program, _parted(library, boxes))[0])
