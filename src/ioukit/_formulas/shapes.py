"""The three kinds of box: upright, turned and any quadrilateral. Each can act as the others."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from ioukit._formulas.polygons import Point, Polygon, cross, edges, minus, span
from ioukit._formulas.primitives import (
    EPSILON,
    ONE,
    ZERO,
    Expr,
    absolute,
    atan2,
    cos,
    equal,
    ratio,
    rint,
    sin,
    sqrt,
    square,
    where,
)

DEGREES, RADIANS = (90.0, 0.0), (1.5703125, 4.8382679489661923e-4)
"""A quarter turn as a part with few bits, whose multiples are exact, and the rest."""


class Span(NamedTuple):
    """A box along one axis. Its edges lie at origin + low and origin + high.

    Keeping the origin apart preserves the size of a small `xywh` box far from (0, 0).
    """

    origin: Expr
    low: Expr
    high: Expr
    size: Expr

    def collapsed(self) -> Span:
        """An inverted span shrinks to its midpoint."""
        inverted, middle = self.size < 0, 0.5 * (self.low + self.high)
        low, high = where(inverted, middle, self.low), where(inverted, middle, self.high)
        return Span(self.origin, low, high, where(inverted, 0, self.size))

    def seen_from(self, origin: Expr) -> Span:
        shift = self.origin - origin
        return Span(origin, shift + self.low, shift + self.high, self.size)

    def centre(self) -> Expr:
        return self.origin + 0.5 * (self.low + self.high)


class Box(NamedTuple):
    x: Span
    y: Span

    def sizes(self) -> Point:
        return self.x.size, self.y.size

    def is_malformed(self) -> Expr:
        return (self.x.size < 0) | (self.y.size < 0)

    def collapsed(self) -> Box:
        return Box(self.x.collapsed(), self.y.collapsed())

    def upright(self) -> Box:
        return self

    def turned(self) -> Turned:
        return Turned((self.x.centre(), self.y.centre()), *self.sizes(), ZERO, DEGREES)

    def quad(self) -> Quad:
        x, y = self
        return Quad(
            (x.origin, y.origin),
            [(x.low, y.low), (x.high, y.low), (x.high, y.high), (x.low, y.high)],
        )


def direction(angle: Expr, quarter: tuple[float, float]) -> Point:
    """The cosine and sine. They are exact for whole quarter turns in degrees."""
    turns = rint(angle * (1 / sum(quarter)))
    rest = ((angle - turns * quarter[0]) - turns * quarter[1]) * (math.pi / 2 / sum(quarter))
    turns -= 4 * rint(0.25 * turns)
    odd = equal(absolute(turns), 1)
    sign = where(odd, turns, 1 - absolute(turns))
    return sign * where(odd, -sin(rest), cos(rest)), sign * where(odd, cos(rest), sin(rest))


def rotated(point: Point, by: Point) -> Point:
    return point[0] * by[0] - point[1] * by[1], point[0] * by[1] + point[1] * by[0]


class Turned(NamedTuple):
    """A rectangle turned about its centre, clockwise as seen with y down."""

    centre: Point
    width: Expr
    height: Expr
    angle: Expr
    quarter: tuple[float, float]

    def sizes(self) -> Point:
        return self.width, self.height

    def is_malformed(self) -> Expr:
        return (self.width < 0) | (self.height < 0)

    def collapsed(self) -> Turned:
        width, height = (where(size < 0, 0, size) for size in self.sizes())
        return self._replace(width=width, height=height)

    def upright(self) -> Box:
        c, s = map(absolute, direction(self.angle, self.quarter))
        sizes = self.width * c + self.height * s, self.width * s + self.height * c
        return Box(
            *(
                Span(at, -0.5 * size, 0.5 * size, size)
                for at, size in zip(self.centre, sizes, strict=True)
            )
        )

    def turned(self) -> Turned:
        return self

    def quad(self) -> Quad:
        x, y, by = 0.5 * self.width, 0.5 * self.height, direction(self.angle, self.quarter)
        first, second = rotated((-x, -y), by), rotated((x, -y), by)
        return Quad(self.centre, [first, second, (-first[0], -first[1]), (-second[0], -second[1])])


class Quad(NamedTuple):
    origin: Point
    corners: Polygon
    """Measured from the origin."""

    def sizes(self) -> Point:
        return ONE, ONE  # Four corners cannot be inverted: either winding is valid.

    def is_malformed(self) -> Expr:
        """Whether it crosses itself: then opposite corners turn opposite ways."""
        sides = [minus(end, start) for start, end in edges(self.corners)]
        turns = [cross(*pair) for pair in edges(sides)]
        noise = 8 * EPSILON * self.upright().x.size * self.upright().y.size
        first, second = (
            ((turns[k] > noise) & (turns[k + 2] < -noise))
            | ((turns[k] < -noise) & (turns[k + 2] > noise))
            for k in (0, 1)
        )
        return first & second

    def collapsed(self) -> Quad:
        return self

    def area(self) -> Expr:
        first, second, third, fourth = self.corners
        return 0.5 * absolute(cross(minus(third, first), minus(fourth, second)))

    def seen_from(self, origin: Point) -> Polygon:
        x, y = minus(self.origin, origin)
        return [(x + corner[0], y + corner[1]) for corner in self.corners]

    def upright(self) -> Box:
        spans = (span(values) for values in zip(*self.corners, strict=True))
        return Box(
            *(
                Span(at, low, high, high - low)
                for at, (low, high) in zip(self.origin, spans, strict=True)
            )
        )

    def _rectangle_along(self, start: Point, end: Point) -> list[Expr]:
        x, y = minus(end, start)
        length = sqrt(square(x) + square(y))
        c, s = where(length > 0, ratio(x, length), 1), ratio(y, length)
        level = Quad((ZERO, ZERO), [rotated(corner, (c, -s)) for corner in self.corners]).upright()
        return [*rotated((level.x.centre(), level.y.centre()), (c, s)), *level.sizes(), c, s]

    def turned(self) -> Turned:
        """The smallest rectangle around it. Its width runs along the first side if that will do."""
        best, *others = itertools.starmap(
            self._rectangle_along, itertools.combinations(self.corners, 2)
        )
        for other in others:
            smaller = other[2] * other[3] < 0.9999 * best[2] * best[3]
            best = [where(smaller, new, old) for new, old in zip(other, best, strict=True)]
        x, y, width, height, c, s = best
        angle = atan2(where(s < 0, -s, s), where(c < 0, -c, c))
        angle = where(c < 0, math.pi - angle, angle)
        return Turned(
            (self.origin[0] + x, self.origin[1] + y),
            width,
            height,
            where(s < 0, -angle, angle),
            RADIANS,
        )

    def quad(self) -> Quad:
        return self


Shape = Box | Turned | Quad
