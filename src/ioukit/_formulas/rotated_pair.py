"""The terms that the measures share, for turned rectangles and quadrilaterals."""

from __future__ import annotations

from typing import NamedTuple

from ioukit._formulas import polygons
from ioukit._formulas.pair import Likeness, Pair, pair_of
from ioukit._formulas.polygons import Point, Polygon, cross, edges, minus
from ioukit._formulas.primitives import (
    EPSILON,
    ZERO,
    Expr,
    equal,
    maximum,
    minimum,
    ratio,
    sqrt,
    square,
    stop_gradient,
    where,
    with_gradient_of,
)
from ioukit._formulas.shapes import Shape, Span, Turned, direction, rotated


class Gaussian(NamedTuple):
    """The mean and covariance of a point drawn evenly from a shape."""

    mean: Point
    xx: Expr
    yy: Expr
    xy: Expr


def _gaussian(polygon: Polygon) -> Gaussian:
    first = polygon[0]
    sides = edges([minus(corner, first) for corner in polygon])[
        1:-1
    ]  # Triangles from the first corner.
    whole = sum((cross(*side) for side in sides), ZERO)
    shares = [(where(equal(whole, 0), 0.5, ratio(cross(p, q), whole)), p, q) for p, q in sides]
    x, y = (sum((share * (p[k] + q[k]) for share, p, q in shares), ZERO) * (1 / 3) for k in (0, 1))

    def moment(i: int, j: int) -> Expr:
        return sum(
            (
                share * (p[i] * p[j] + q[i] * q[j] + (p[i] + q[i]) * (p[j] + q[j]))
                for share, p, q in shares
            ),
            ZERO,
        ) * (1 / 12)

    return Gaussian(
        (first[0] + x, first[1] + y),
        moment(0, 0) - x * x,
        moment(1, 1) - y * y,
        moment(0, 1) - x * y,
    )


def _likeness(a: Gaussian, b: Gaussian) -> Likeness:
    unit = stop_gradient(ratio(1, a.xx + a.yy + b.xx + b.yy))  # A determinant squares an area.
    own = [[unit * term for term in gaussian[1:]] for gaussian in (a, b)]
    xx, yy, xy = both = list(map(Expr.__add__, *own))
    first, second, joint = (maximum(m[0] * m[1] - square(m[2]), 0) for m in (*own, both))
    shape_squared = minimum(ratio(4 * sqrt(first * second), joint), 1)
    dx, dy = minus(a.mean, b.mean)
    apart = ratio(
        maximum(unit * (yy * square(dx) + xx * square(dy) - 2 * xy * dx * dy), 0), 4 * joint
    )
    return Likeness(sqrt(shape_squared), 1 - shape_squared, apart)


def _touch(a: Span, b: Span) -> Expr:
    """By the edges in the image, which a matrix computes once a box."""
    a, b = a.seen_from(ZERO), b.seen_from(ZERO)
    return (a.low <= b.high) & (b.low <= a.high)


class RotatedPair(Pair):
    """`x` and `y` are those of the upright boxes around the shapes, which DIoU's diagonal spans.

    With `apart`, the shapes are known not to meet.
    """

    def __init__(self, a: Shape, b: Shape, apart: bool = False) -> None:
        around = pair_of(a.upright(), b.upright())
        if isinstance(a, Turned) and isinstance(b, Turned) and a.quarter == b.quarter:
            # In the target's own frame, equal angles cancel exactly and thin boxes stay precise.
            c, s = direction(b.angle, b.quarter)
            offset = minus(a.centre, b.centre)
            moved = a._replace(centre=rotated(offset, (c, -s)), angle=a.angle - b.angle)
            first, x, y = moved.quad().seen_from((ZERO, ZERO)), 0.5 * b.width, 0.5 * b.height
            second: Polygon = [(-x, -y), (x, -y), (x, y), (-x, y)]
            areas, common = (
                (a.width * a.height, b.width * b.height),
                polygons.area_in_rectangle(first, x, y),
            )
            noise = 4 * EPSILON * b.height * minimum(b.width, a.width + a.height)
        else:
            first, second = (shape.quad().seen_from(b.quad().origin) for shape in (a, b))
            offset, areas = (
                minus(_gaussian(first).mean, _gaussian(second).mean),
                (a.quad().area(), b.quad().area()),
            )
            # An upright edge adds nothing to the value, but moving it does.
            slanted = polygons.area_in_common(polygons.sheared(first), polygons.sheared(second))
            common = with_gradient_of(polygons.area_in_common(first, second), slanted)
            noise = 4 * EPSILON * around.x.overlap * around.y.enclosing
        # Rounding must neither leave a trace between separate shapes nor keep equal ones from 1.
        smaller = minimum(*areas)
        common = with_gradient_of(where(common >= smaller - noise, smaller, common), common)
        across, down = (_touch(*spans) for spans in zip(a.upright(), b.upright(), strict=True))
        self.may_meet = across & down
        common = ZERO if apart else where(self.may_meet & (common > noise), common, 0)
        super().__init__(around.x, around.y, *areas, intersection=common)
        hull = polygons.hull_area([*first, *second])
        self.enclosing_area = where(
            hull <= self.union + 16 * EPSILON * around.enclosing_area, self.union, hull
        )
        self.distance_squared = square(offset[0]) + square(offset[1])
        self._outlines = first, second

    def likeness(self) -> Likeness:
        return _likeness(*map(_gaussian, self._outlines))
