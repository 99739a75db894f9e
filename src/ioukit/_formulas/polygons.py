"""Areas of polygons and of their overlap, each in a fixed number of steps.

Every formula here is a continuous function of the corners. None decides whether a point is inside
or whether two edges coincide, which is where clipping algorithms go wrong on near-equal boxes.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from ioukit._formulas.primitives import ZERO, Expr, Real, absolute, maximum, minimum, ratio, where

Point = tuple[Expr, Expr]
Polygon = Sequence[Point]

# Batcher's odd-even merge sort of eight values.
_SORT_8 = (
    (0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7), (1, 2), (5, 6),
    (0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6),
)  # fmt: skip


def edges(polygon: Polygon) -> list[tuple[Point, Point]]:
    return list(zip(polygon, [*polygon[1:], polygon[0]], strict=True))


def cross(p: Point, q: Point) -> Expr:
    return p[0] * q[1] - p[1] * q[0]


def minus(p: Point, q: Point) -> Point:
    return p[0] - q[0], p[1] - q[1]


def span(values: Sequence[Expr]) -> tuple[Expr, Expr]:
    return functools.reduce(minimum, values), functools.reduce(maximum, values)


def sheared(polygon: Polygon) -> Polygon:
    """Keeps all areas, and leaves no upright edge in the boxes that people draw."""
    return [(x + 0.3713 * y, y) for x, y in polygon]


def _clamp(x: Expr, low: Real, high: Real) -> Expr:
    return minimum(maximum(x, low), high)


def area_in_rectangle(polygon: Polygon, half_width: Expr, half_height: Expr) -> Expr:
    """The area of a clockwise (y down) polygon within an upright rectangle around the origin.

    Pressing the polygon's outline into the rectangle leaves that area inside it. So this is the
    integral of the clamped y over the clamped x, which each edge adds to in three straight parts.
    """
    total = ZERO
    for (x0, y0), (x1, y1) in edges(polygon):
        dx, dy = x1 - x0, y1 - y0
        start_x, end_x = (_clamp(x, -half_width, half_width) for x in (x0, x1))
        start_y, end_y = (_clamp(y, -half_height, half_height) for y in (y0, y1))
        # The shares of the edge that lie before and after the rectangle's rows, and its columns.
        above, below = (_clamp(ratio(gap, dy), 0, 1) for gap in (start_y - y0, y1 - end_y))
        before, after = (
            maximum(above, ratio(start_x - x0, dx)),
            maximum(below, ratio(x1 - end_x, dx)),
        )
        enter_x, leave_x = (
            _clamp(x, -half_width, half_width) for x in (x0 + above * dx, x1 - below * dx)
        )
        middle_y = _clamp(0.5 * ((y0 + y1) + (before - after) * dy), -half_height, half_height)
        total -= (
            (enter_x - start_x) * start_y
            + (leave_x - enter_x) * middle_y
            + (end_x - leave_x) * end_y
        )
    return total


def area_in_common(a: Polygon, b: Polygon) -> Expr:
    """The area that two simple polygons share, of either winding, convex or not.

    On an upright line, two intervals share half of the distances between their unlike ends less
    those between their like ends. This integrates that over x, for each pair of edges.
    """

    def lines(polygon: Polygon) -> list[tuple[Expr, ...]]:
        return [
            (
                minimum(x0, x1),
                maximum(x0, x1),
                x0,
                y0,
                ratio(y1 - y0, x1 - x0),
                where(x0 < x1, 1, -1),
            )
            for (x0, y0), (x1, y1) in edges(polygon)
        ]

    total = ZERO
    for own_left, own_right, own_x, own_y, own_slope, own_sign in lines(a):
        along = ZERO
        for other_left, other_right, other_x, other_y, other_slope, other_sign in lines(b):
            left = maximum(own_left, other_left)
            width = maximum(minimum(own_right, other_right) - left, 0)
            first = (own_y - other_y) + (
                own_slope * (left - own_x) - other_slope * (left - other_x)
            )
            last = first + (own_slope - other_slope) * width
            spread = absolute(first) + absolute(last)
            along += other_sign * width * (0.5 * spread + ratio(minimum(first * last, 0), spread))
        total += own_sign * along
    return 0.5 * absolute(total)


def hull_area(points: Polygon) -> Expr:
    """The area of the convex hull of eight points.

    At each point's x, the hull reaches as high and as low as the chords that pass there.
    """
    ordered = list(sheared(points))
    for i, j in _SORT_8:
        (xi, yi), (xj, yj) = ordered[i], ordered[j]
        swap = xj < xi
        ordered[i], ordered[j] = (
            (where(swap, xj, xi), where(swap, yj, yi)),
            (where(swap, xi, xj), where(swap, yi, yj)),
        )
    heights = []
    for k, (x, y) in enumerate(ordered):
        chords = [
            y0 + ratio(y1 - y0, x1 - x0) * (x - x0)
            for (x0, y0), (x1, y1) in itertools.product(ordered[:k], ordered[k + 1 :])
        ]
        low, high = span([y, *chords])
        heights.append(high - low)
    strips = ((ordered[k + 1][0] - ordered[k][0]) * (heights[k] + heights[k + 1]) for k in range(7))
    return 0.5 * sum(strips, ZERO)
