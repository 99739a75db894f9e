"""The measures. One defined here works in every function and back end, gradient included."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ioukit._formulas.pair import Axis, Pair
from ioukit._formulas.primitives import (
    Expr,
    atan2,
    equal,
    minimum,
    ratio,
    square,
    stop_gradient,
    where,
)


class Definition(NamedTuple):
    """A measure's formula and the facts about it that other code relies on."""

    formula: Callable[..., Expr]
    lowest: float
    """The bottom of its range. The top is 1."""
    areas_only: bool = False
    """Whether it is made of ratios of areas, so that stretching an axis leaves it unchanged."""
    parameter: tuple[str, float] | None = None
    """The name and default of a positive number that the formula takes after the pair."""

    def of(self, pair: Pair, parameter: Expr) -> Expr:
        return self.formula(pair, parameter) if self.parameter else self.formula(pair)


def iou(p: Pair) -> Expr:
    """Intersection over union."""
    return p.iou


def giou(p: Pair) -> Expr:
    """Generalized IoU (Rezatofighi et al. 2019)."""
    return p.iou - ratio(p.enclosing_area - p.union, p.enclosing_area)


def diou(p: Pair) -> Expr:
    """Distance IoU (Zheng et al. 2020)."""
    return p.iou - ratio(p.distance_squared, p.diagonal_squared)


def ciou(p: Pair) -> Expr:
    """Complete IoU (Zheng et al. 2020), with alpha held constant in the gradient."""
    turn = atan2(p.x.size_a, p.y.size_a) - atan2(p.x.size_b, p.y.size_b)
    has_point = equal(p.x.size_a + p.y.size_a, 0) | equal(p.x.size_b + p.y.size_b, 0)
    v = where(has_point, 0, (4 / math.pi**2) * square(turn))
    alpha = stop_gradient(ratio(v, 1 - p.iou + v))
    return diou(p) - alpha * v


def eiou(p: Pair) -> Expr:
    """Efficient IoU (Zhang et al. 2021)."""

    def size_gap(axis: Axis) -> Expr:
        return square(ratio(axis.size_a - axis.size_b, axis.enclosing))

    return diou(p) - size_gap(p.x) - size_gap(p.y)


def iof(p: Pair) -> Expr:
    """Intersection over the first box."""
    return ratio(p.intersection, p.area_a)


def ios(p: Pair) -> Expr:
    """Intersection over the smaller box."""
    return ratio(p.intersection, minimum(p.area_a, p.area_b))


MEASURES = {
    "iou": Definition(iou, 0, areas_only=True),
    "giou": Definition(giou, -1, areas_only=True),
    "diou": Definition(diou, -1),
    "ciou": Definition(ciou, -1.5),
    "eiou": Definition(eiou, -2.25),
    "iof": Definition(iof, 0, areas_only=True),
    "ios": Definition(ios, 0, areas_only=True),
}
