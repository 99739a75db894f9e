"""The terms that the measures share. Those that a measure leaves unused are never computed."""

from __future__ import annotations

from typing import NamedTuple

from ioukit._formulas.primitives import ZERO, Expr, maximum, minimum, ratio, sqrt, square
from ioukit._formulas.shapes import Box, Span


class Axis:
    """Two spans with the same origin. `pixel` is 1 where both edges count as inside a box."""

    def __init__(self, a: Span, b: Span, pixel: Expr) -> None:
        self.size_a = a.size + pixel
        self.size_b = b.size + pixel
        self.overlap = maximum(minimum(a.high, b.high) - maximum(a.low, b.low) + pixel, 0)
        self.enclosing = maximum(a.high, b.high) - minimum(a.low, b.low) + pixel
        self.offset = 0.5 * ((a.low - b.low) + (a.high - b.high))


class Likeness(NamedTuple):
    """Two boxes as Gaussians, whose Bhattacharyya coefficient is shape * exp(-apart)."""

    shape: Expr
    unlike: Expr
    """1 - shape², without the cancellation."""
    apart: Expr


class Pair:
    """A prediction `a` and a target `b`."""

    def __init__(
        self, x: Axis, y: Axis, area_a: Expr, area_b: Expr, intersection: Expr | None = None
    ) -> None:
        self.x, self.y = x, y
        self.area_a, self.area_b = area_a, area_b
        self.intersection = x.overlap * y.overlap if intersection is None else intersection
        self.union = area_a + area_b - self.intersection
        self.iou = ratio(self.intersection, self.union)
        self.enclosing_area = x.enclosing * y.enclosing
        self.distance_squared = square(x.offset) + square(y.offset)
        self.diagonal_squared = square(x.enclosing) + square(y.enclosing)

    def likeness(self) -> Likeness:
        like, unlike, apart = [], [], ZERO
        for axis in (self.x, self.y):
            spread = square(axis.size_a) + square(axis.size_b)
            like.append(ratio(2 * axis.size_a * axis.size_b, spread))
            unlike.append(ratio(square(axis.size_a - axis.size_b), spread))
            apart += 3 * ratio(square(axis.offset), spread)
        return Likeness(sqrt(like[0] * like[1]), unlike[0] + like[0] * unlike[1], apart)


def pair_of(a: Box, b: Box) -> Pair:
    """The pair as seen from the target's origin.

    Areas come from the same rounded edges as the intersection, so no share exceeds 1, and
    identical boxes score exactly 1.
    """
    a = Box(a.x.seen_from(b.x.origin), a.y.seen_from(b.y.origin))
    area_a, area_b = ((box.x.high - box.x.low) * (box.y.high - box.y.low) for box in (a, b))
    return Pair(Axis(a.x, b.x, ZERO), Axis(a.y, b.y, ZERO), area_a, area_b)


def reference_pair_of(a: Box, b: Box, pixel: Expr) -> Pair:
    """The pair as pycocotools and voc_eval round it: edges in the image, areas from given sizes.

    Copying their order of operations decides the overlaps that lie exactly on a threshold
    (test_pycocotools_parity.py).
    """
    x = Axis(a.x.seen_from(ZERO), b.x.seen_from(ZERO), pixel)
    y = Axis(a.y.seen_from(ZERO), b.y.seen_from(ZERO), pixel)
    return Pair(x, y, x.size_a * y.size_a, x.size_b * y.size_b)
