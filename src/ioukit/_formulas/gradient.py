"""The chain rule: turns a recorded formula into the formula of its exact gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ioukit._formulas.primitives import (
    CONDITIONS,
    ZERO,
    Expr,
    cos,
    equal,
    ratio,
    sin,
    square,
    where,
)
from ioukit._formulas.program import in_order

Shares = tuple[Expr | None, ...]


def _split(first_wins: Expr, a: Expr, b: Expr, g: Expr) -> Shares:
    # A kink takes the mean of its two slopes, so identical boxes have gradient 0.
    share = where(first_wins, g, where(equal(a, b), 0.5 * g, 0))
    return share, g - share


def _ratio(g: Expr, result: Expr, _: Expr, denominator: Expr) -> Shares:
    # Reusing the result avoids squaring the denominator, which may be an area.
    share = ratio(g, denominator)
    return share, -(share * result)


def _atan2(g: Expr, _: Expr, y: Expr, x: Expr) -> Shares:
    radius_squared = square(x) + square(y)
    return g * ratio(x, radius_squared), -(g * ratio(y, radius_squared))


# Each rule gets the gradient at a node, the node and its arguments, and gives each argument's
# share.
_RULES: dict[str, Callable[..., Shares]] = {
    "add": lambda g, _, a, b: (g, g),
    "subtract": lambda g, _, a, b: (g, -g),
    "multiply": lambda g, _, a, b: (g * b, g * a),
    "negative": lambda g, _, x: (-g,),
    "ratio": _ratio,
    "minimum": lambda g, _, a, b: _split(a < b, a, b, g),
    "maximum": lambda g, _, a, b: _split(a > b, a, b, g),
    "where": lambda g, _, test, a, b: (None, where(test, g, 0), where(test, 0, g)),
    "sqrt": lambda g, result, x: (ratio(0.5 * g, result),),
    "atan2": _atan2,
    "exp": lambda g, result, x: (g * result,),
    "expm1": lambda g, result, x: (g * (result + 1),),
    "log": lambda g, _, x: (ratio(g, x),),
    "sin": lambda g, _, x: (g * cos(x),),
    "cos": lambda g, _, x: (-(g * sin(x)),),
    "rint": lambda g, _, x: (None,),
    "with_gradient_of": lambda g, _, value, equivalent: (None, g),
    "stop_gradient": lambda g, _, x: (None,),
}


def gradient(result: Expr, inputs: Sequence[Expr], upstream: Expr) -> list[Expr]:
    """`upstream` times the derivative of `result` in each of `inputs`."""
    totals = {result: upstream}
    for node in reversed(in_order([result])):
        if node not in totals or not node.args or node.op in CONDITIONS:
            continue
        shares = _RULES[node.op](totals[node], node, *node.args)
        for arg, share in zip(node.args, shares, strict=True):
            if share is not None:
                totals[arg] = totals.get(arg, ZERO) + share
    return [totals.get(node, ZERO) for node in inputs]
