"""The operations that a formula may use.

A formula never sees numbers. It is called once with `Expr` placeholders, and the operations
it applies to them are recorded. Literals take the working type of whichever back end runs the
record. Equal operations on equal arguments are one node, so repeating a term costs nothing.
"""

from __future__ import annotations

import functools


class Expr:
    """One recorded operation: a real number, or a truth value if it came from a comparison."""

    __slots__ = ("args", "op", "value")

    def __init__(self, op: str, args: tuple[Expr, ...] = (), value: float = 0.0) -> None:
        self.op = op
        self.args = args
        self.value = value

    def __add__(self, other: Real) -> Expr:
        return apply("add", self, other)

    __radd__ = __add__

    def __sub__(self, other: Real) -> Expr:
        return apply("subtract", self, other)

    def __rsub__(self, other: Real) -> Expr:
        return apply("subtract", other, self)

    def __mul__(self, other: Real) -> Expr:
        return apply("multiply", self, other)

    __rmul__ = __mul__

    def __neg__(self) -> Expr:
        return apply("negative", self)

    def __lt__(self, other: Real) -> Expr:
        return apply("less", self, other)

    def __le__(self, other: Real) -> Expr:
        return apply("less_equal", self, other)

    def __gt__(self, other: Real) -> Expr:
        return apply("less", other, self)

    def __ge__(self, other: Real) -> Expr:
        return apply("less_equal", other, self)

    def __and__(self, other: Expr) -> Expr:
        return apply("logical_and", self, other)

    def __or__(self, other: Expr) -> Expr:
        return apply("logical_or", self, other)

    def __invert__(self) -> Expr:
        return apply("logical_not", self)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on its arguments: use where(condition, a, b)")


Real = Expr | float
CONDITIONS = frozenset({"less", "less_equal", "equal", "logical_and", "logical_or", "logical_not"})


@functools.cache
def _node(op: str, args: tuple[Expr, ...], value: float = 0.0) -> Expr:
    return Expr(op, args, value)


def constant(x: Real) -> Expr:
    return x if isinstance(x, Expr) else _node("constant", (), float(x))


def placeholders(count: int) -> tuple[Expr, ...]:
    return tuple(Expr("input") for _ in range(count))


ZERO = constant(0)
ONE = constant(1)
TINY = Expr("tiny")
"""The smallest normal number of the working type."""
EPSILON = Expr("epsilon")
"""The gap between 1 and the next number of the working type."""


def apply(op: str, *operands: Real) -> Expr:
    """Record an operation, leaving out those that change no number."""
    args = tuple(map(constant, operands))
    neutral = {"add": ZERO, "subtract": ZERO, "multiply": ONE}.get(op)
    if args[-1] is neutral:
        return args[0]
    if args[0] is neutral and op != "subtract":
        return args[1]
    if op == "ratio" and args[0] is ZERO:
        return ZERO
    if op == "where" and args[1] is args[2]:
        return args[1]
    return _node(op, args)


def equal(a: Real, b: Real) -> Expr:
    return apply("equal", a, b)


def where(condition: Expr, a: Real, b: Real) -> Expr:
    return apply("where", condition, a, b)


def minimum(a: Real, b: Real) -> Expr:
    """The smaller number. A tie splits the gradient evenly. NaN may be dropped."""
    return apply("minimum", a, b)


def maximum(a: Real, b: Real) -> Expr:
    """The larger number. A tie splits the gradient evenly. NaN may be dropped."""
    return apply("maximum", a, b)


def absolute(x: Expr) -> Expr:
    return maximum(x, -x)


def square(x: Expr) -> Expr:
    return x * x


def ratio(numerator: Real, denominator: Real) -> Expr:
    """The only division: exactly 0, with gradient 0, where the denominator is 0."""
    return apply("ratio", numerator, denominator)


def sqrt(x: Expr) -> Expr:
    """The root of x >= 0, with gradient 0 at 0."""
    return apply("sqrt", x)


def atan2(y: Expr, x: Expr) -> Expr:
    """The angle of (x, y) for x, y >= 0. It is 0, with gradient 0, at the origin."""
    return apply("atan2", y, x)


def exp(x: Expr) -> Expr:
    """e to the power x, for x <= 0."""
    return apply("exp", x)


def expm1(x: Expr) -> Expr:
    """exp(x) - 1 for x <= 0, accurate near 0."""
    return apply("expm1", x)


def log(x: Expr) -> Expr:
    """The natural logarithm of x >= TINY."""
    return apply("log", x)


def sin(x: Expr) -> Expr:
    """The sine of |x| <= pi / 4."""
    return apply("sin", x)


def cos(x: Expr) -> Expr:
    """The cosine of |x| <= pi / 4."""
    return apply("cos", x)


def rint(x: Expr) -> Expr:
    """The nearest whole number, with gradient 0."""
    return apply("rint", x)


def with_gradient_of(value: Expr, equivalent: Expr) -> Expr:
    """`value`, differentiated as a formula that equals it but for rounding."""
    return apply("with_gradient_of", value, equivalent)


def stop_gradient(x: Expr) -> Expr:
    return apply("stop_gradient", x)


def nan_unless_finite(*numbers: Expr) -> Expr:
    """0 if all the numbers are finite, else NaN."""
    return sum((x - x for x in numbers), ZERO)
