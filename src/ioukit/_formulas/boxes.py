"""Box formats, each defined by how its numbers map to and from a shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ioukit._formulas.polygons import minus
from ioukit._formulas.primitives import ZERO, Expr, equal, nan_unless_finite
from ioukit._formulas.shapes import DEGREES, RADIANS, Box, Quad, Shape, Span, Turned


@dataclass(frozen=True)
class Format:
    names: tuple[str, ...]
    columns: int
    box: Callable[[Sequence[Expr]], Shape]
    numbers: Callable[[Shape], list[Expr]] | None
    """None if such a box has no place in an image."""

    def is_invalid(self, numbers: Sequence[Expr]) -> Expr:
        return self.box(numbers).is_malformed() | ~equal(nan_unless_finite(*numbers), 0)


def _upright(
    names: str,
    decode: Callable[[Expr, Expr], Span],
    encode: Callable[[Span], tuple[Expr, Expr]] | None,
) -> Format:
    """`decode` and `encode` handle one axis: numbers 0 and 2 of a box, or 1 and 3."""

    def numbers(shape: Shape) -> list[Expr]:
        assert encode is not None
        x, y = map(encode, shape.upright())
        return [x[0], y[0], x[1], y[1]]

    return Format(
        tuple(names.split()),
        4,
        lambda n: Box(decode(n[0], n[2]), decode(n[1], n[3])),
        encode and numbers,
    )


def _turned(quarter: tuple[float, float], sign: int) -> Format:
    def numbers(shape: Shape) -> list[Expr]:
        centre, width, height, angle, own = shape.turned()
        return [*centre, width, height, 0.0 - angle * (-sign * sum(quarter) / sum(own))]

    names = ("cx", "cy", "w", "h", "angle")
    return Format(
        names, 5, lambda n: Turned((n[0], n[1]), n[2], n[3], sign * n[4], quarter), numbers
    )


def _quad(numbers: Sequence[Expr]) -> Quad:
    first, *others = zip(numbers[::2], numbers[1::2], strict=True)
    return Quad(first, [(ZERO, ZERO), *(minus(corner, first) for corner in others)])


FORMATS = {
    "xyxy": _upright(
        "x1 y1 x2 y2",
        lambda low, high: Span(ZERO, low, high, high - low),
        lambda span: (span.origin + span.low, span.origin + span.high),
    ),
    "xywh": _upright(
        "x y w h",
        lambda start, size: Span(start, ZERO, size, size),
        lambda span: (span.origin + span.low, span.size),
    ),
    "cxcywh": _upright(
        "cx cy w h",
        lambda centre, size: Span(centre, -0.5 * size, 0.5 * size, size),
        lambda span: (span.centre(), span.size),
    ),
    "ltrb": _upright(
        "l t r b", lambda before, after: Span(ZERO, -before, after, before + after), None
    ),
    "cxcywh_deg_cw": _turned(DEGREES, 1),
    "cxcywh_deg_ccw": _turned(DEGREES, -1),
    "cxcywh_rad_cw": _turned(RADIANS, 1),
    "cxcywh_rad_ccw": _turned(RADIANS, -1),
    "quad": Format(
        tuple(f"{axis}{k}" for k in "1234" for axis in "xy"),
        8,
        _quad,
        lambda shape: [
            number for corner in shape.quad().seen_from((ZERO, ZERO)) for number in corner
        ],
    ),
}
ROTATED = frozenset(name for name, fmt in FORMATS.items() if fmt.columns > 4)
