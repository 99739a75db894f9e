"""The measures. One defined here works in every function and back end, gradient included."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ioukit._formulas import reach as reaches
from ioukit._formulas.pair import Axis, Pair
from ioukit._formulas.primitives import (
    Expr,
    absolute,
    atan2,
    equal,
    exp,
    expm1,
    maximum,
    minimum,
    ratio,
    sqrt,
    square,
    stop_gradient,
    where,
)


class Definition(NamedTuple):
    """A measure's formula and the facts about it that other code relies on."""

    formula: Callable[..., Expr]
    lowest: float
    """The bottom of its range. The top is 1."""
    reach: Callable[[float, float], reaches.Reach] = reaches.anywhere
    """From a value and the parameter to how far apart boxes that score as much can be."""
    rotated: Callable[[float, float], reaches.Reach] | None = None
    """The same for rotated boxes, if the measure is defined for them."""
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


def siou(p: Pair) -> Expr:
    """SCYLLA IoU (Gevorgyan 2022), with angle, distance and shape costs."""
    angle = ratio(2 * absolute(p.x.offset * p.y.offset), p.distance_squared)

    def cost(axis: Axis) -> Expr:
        distance = -expm1((angle - 2) * square(ratio(axis.offset, axis.enclosing)))
        gap = ratio(absolute(axis.size_a - axis.size_b), maximum(axis.size_a, axis.size_b))
        return distance + square(square(expm1(-gap)))

    return p.iou - 0.5 * (cost(p.x) + cost(p.y))


def nwd(p: Pair, scale: Expr) -> Expr:
    """Normalized Wasserstein distance (Wang et al. 2021). `scale` is in the boxes' own unit."""
    size_gaps = square(p.x.size_a - p.x.size_b) + square(p.y.size_a - p.y.size_b)
    return exp(-ratio(sqrt(p.distance_squared + 0.25 * size_gaps), scale))


def probiou(p: Pair) -> Expr:
    """One minus the Hellinger distance of the boxes as Gaussians (Llerena et al. 2021)."""
    shape, unlike, apart = p.likeness()
    # 1 - sqrt(1 - shape * exp(-apart)), arranged so that nothing cancels.
    distance = sqrt(ratio(unlike, 1 + shape) - shape * expm1(-apart))
    return ratio(shape * exp(-apart), 1 + distance)


def iof(p: Pair) -> Expr:
    """Intersection over the first box."""
    return ratio(p.intersection, p.area_a)


def ios(p: Pair) -> Expr:
    """Intersection over the smaller box."""
    return ratio(p.intersection, minimum(p.area_a, p.area_b))


MEASURES = {
    "iou": Definition(iou, 0, reaches.of_iou, reaches.of_intersection, areas_only=True),
    "giou": Definition(giou, -1, reaches.of_giou, reaches.of_intersection, areas_only=True),
    "diou": Definition(diou, -1, reaches.of_diou, reaches.of_rotated_diou),
    "ciou": Definition(ciou, -1.5, reaches.of_diou),
    "eiou": Definition(eiou, -2.25, reaches.of_diou),
    "siou": Definition(siou, -2, reaches.of_siou),
    "nwd": Definition(nwd, 0, reaches.of_nwd, parameter=("scale", 12.8)),
    "probiou": Definition(probiou, 0, reaches.of_probiou, reaches.of_rotated_probiou),
    "iof": Definition(iof, 0, reaches.of_intersection, reaches.of_intersection, areas_only=True),
    "ios": Definition(ios, 0, reaches.of_intersection, reaches.of_intersection, areas_only=True),
}
