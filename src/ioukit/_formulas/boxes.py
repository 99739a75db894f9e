"""Box formats, each defined by how it maps to and from one shared description of a box."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ioukit._formulas.primitives import ZERO, Expr, equal, nan_unless_finite, where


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


class Box(NamedTuple):
    x: Span
    y: Span

    def collapsed(self) -> Box:
        return Box(self.x.collapsed(), self.y.collapsed())


@dataclass(frozen=True)
class Format:
    """`decode` and `encode` handle one axis: numbers 0 and 2 of a box, or 1 and 3."""

    names: tuple[str, ...]
    decode: Callable[[Expr, Expr], Span]
    encode: Callable[[Span], tuple[Expr, Expr]] | None

    columns: int = 4

    def box(self, numbers: Sequence[Expr]) -> Box:
        return Box(self.decode(numbers[0], numbers[2]), self.decode(numbers[1], numbers[3]))

    def numbers(self, box: Box) -> list[Expr]:
        assert self.encode is not None
        x, y = self.encode(box.x), self.encode(box.y)
        return [x[0], y[0], x[1], y[1]]

    def is_malformed(self, numbers: Sequence[Expr]) -> Expr:
        box = self.box(numbers)
        return (box.x.size < 0) | (box.y.size < 0)

    def is_invalid(self, numbers: Sequence[Expr]) -> Expr:
        return self.is_malformed(numbers) | ~equal(nan_unless_finite(*numbers), 0)


FORMATS = {
    "xyxy": Format(
        ("x1", "y1", "x2", "y2"),
        lambda low, high: Span(ZERO, low, high, high - low),
        lambda span: (span.origin + span.low, span.origin + span.high),
    ),
    "xywh": Format(
        ("x", "y", "w", "h"),
        lambda start, size: Span(start, ZERO, size, size),
        lambda span: (span.origin + span.low, span.size),
    ),
    "cxcywh": Format(
        ("cx", "cy", "w", "h"),
        lambda centre, size: Span(centre, -0.5 * size, 0.5 * size, size),
        lambda span: (span.origin + 0.5 * (span.low + span.high), span.size),
    ),
    # Distances from a point that is not given, so such a box has no place in an image.
    "ltrb": Format(
        ("l", "t", "r", "b"), lambda before, after: Span(ZERO, -before, after, before + after), None
    ),
}
