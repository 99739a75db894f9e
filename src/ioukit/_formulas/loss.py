"""What turns a measure into a training loss."""

from __future__ import annotations

from collections.abc import Sequence

from ioukit._formulas.primitives import (
    TINY,
    ZERO,
    Expr,
    equal,
    exp,
    log,
    maximum,
    nan_unless_finite,
    ratio,
    sqrt,
    square,
    stop_gradient,
    where,
)
from ioukit._formulas.shapes import Shape


def log_loss(value: Expr, lowest: float) -> Expr:
    """-ln of the measure rescaled to 0..1. The floor keeps it finite, with gradient 0."""
    share = ratio(value - lowest, 1 - lowest) if lowest else value
    return 0 - log(where(share > TINY, share, TINY))


def focal_factor(iou: Expr, gamma: Expr) -> Expr:
    """IoU ** gamma, held constant: its slope at 0 would be infinite."""
    frozen = stop_gradient(iou)
    return where(frozen > 0, exp(gamma * log(maximum(frozen, TINY))), 0)


def inversion_penalty(pred: Shape, target: Shape) -> Expr:
    """Zero for a valid prediction. Its slope opens an inverted or flat one."""

    def depth(own: Expr, other: Expr) -> Expr:
        # The full slope at size 0, where a tie would give half, is what opens a point.
        closed = (own < 0) | (equal(own, 0) & (other > 0))
        return where(closed, -own, 0)

    width, height = target.sizes()
    return ratio(
        sum(map(depth, pred.sizes(), (width, height)), ZERO), sqrt(square(width) + square(height))
    )


def frozen_if_unweighted(numbers: Sequence[Expr], weight: Expr) -> list[Expr]:
    """The same numbers, passing back a gradient of exactly 0, never NaN, where weight is 0."""
    return [where(equal(weight, 0), stop_gradient(x), x) for x in numbers]


def weighted(loss: Expr, weight: Expr) -> Expr:
    """weight * loss, where weight 0 also silences a loss that is not finite."""
    silenced = equal(weight, 0) & ~equal(nan_unless_finite(loss), 0)
    return weight * where(silenced, 0, loss)
