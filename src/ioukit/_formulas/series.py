"""atan2, exp, log, sin and cos as plain arithmetic, for the compiled back ends.

A call into the C library would stop a loop from using vector instructions, and the CPU's and
the GPU's libraries round differently. Each function here narrows its argument and then sums a
Taylor series to the precision of the working type.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ioukit._formulas import primitives
from ioukit._formulas.primitives import ZERO, Expr, apply, constant, maximum, ratio, square, where
from ioukit._formulas.program import Program, record, run

_LN2_HEAD = 0.693359375  # Few bits, so its product with an exponent is exact.
_LN2_TAIL = -2.1219444005469057e-4
_TAN_PI_8 = math.tan(math.pi / 8)


def _series(x: Expr, coefficient: Callable[[int], float], reach: float, eps: float) -> Expr:
    """The sum of coefficient(k) * x**k, with as many terms as |x| <= reach needs."""
    count = 1
    while abs(coefficient(count)) * reach**count > eps / 2:
        count += 1
    # Odd and even terms are summed apart, as two chains that the processor can run side by side.
    chains = [ZERO, ZERO]
    for k in reversed(range(1, count)):
        chain = chains[k % 2]
        chains[k % 2] = (
            constant(coefficient(k)) if chain is ZERO else chain * square(x) + coefficient(k)
        )
    return coefficient(0) + x * (chains[1] + x * chains[0])


def _atan2(info: np.finfo[np.floating], y: Expr, x: Expr) -> Expr:
    low, high = y <= _TAN_PI_8 * x, x < _TAN_PI_8 * y
    t = ratio(where(low, y, where(high, -x, y - x)), where(low, x, where(high, y, y + x)))
    turned = where(low, 0, where(high, math.pi / 2, math.pi / 4))
    rest = _series(square(t), lambda k: (-1) ** k / (2 * k + 1), _TAN_PI_8**2, float(info.eps))
    return turned + t * rest


def _rint(info: np.finfo[np.floating], x: Expr) -> Expr:
    rounder = 1.5 * 2.0**info.nmant  # Adding this pushes the fraction off the end.
    return (x + rounder) - rounder


def _wave(info: np.finfo[np.floating], first_power: int, x: Expr) -> Expr:
    terms = _series(
        square(x), lambda k: (-1) ** k / math.factorial(2 * k + first_power), 0.62, float(info.eps)
    )
    return x * terms if first_power else terms


def _exp_parts(info: np.finfo[np.floating], x: Expr) -> tuple[Expr, Expr]:
    """A power of two p and a small number q such that exp(x) is p * (1 + q)."""
    floor = math.log(float(info.tiny))
    clamped = maximum(x, floor)
    k = _rint(info, clamped * (1 / math.log(2)))
    r = (clamped - k * _LN2_HEAD) - k * _LN2_TAIL
    rest = _series(r, lambda n: 1 / math.factorial(n + 1), math.log(2) / 2, float(info.eps))
    return where(x < floor, 0, apply("power_of_two", k)), r * rest


def _exp(info: np.finfo[np.floating], x: Expr) -> Expr:
    power, small = _exp_parts(info, x)
    return power * (small + 1)


def _expm1(info: np.finfo[np.floating], x: Expr) -> Expr:
    power, small = _exp_parts(info, x)
    return power * small + (power - 1)


def _log(info: np.finfo[np.floating], x: Expr) -> Expr:
    k = apply("exponent", x * math.sqrt(2))
    near_one = x * apply("power_of_two", -k)
    s = ratio(near_one - 1, near_one + 1)
    rest = _series(square(s), lambda n: 1 / (2 * n + 1), (3 - math.sqrt(8)) ** 2, float(info.eps))
    return k * _LN2_HEAD + (2 * s * rest + k * _LN2_TAIL)


class _Rerecord(defaultdict[str, Callable[..., Expr]]):
    def __missing__(self, op: str) -> Callable[..., Expr]:
        return functools.partial(apply, op)


def lowered(program: Program, dtype: str) -> Program:
    """The same program in arithmetic, `sqrt`, and two operations on a float's exponent bits.

    `power_of_two(k)` is 2**k for a whole k; `exponent(x)` is floor(log2(x)) for a normal x > 0.
    """
    info = np.finfo(dtype)
    operations = _Rerecord()
    operations.update(
        constant=constant,
        tiny=lambda: constant(float(info.tiny)),
        epsilon=lambda: constant(float(info.eps)),
        sin=functools.partial(_wave, info, 1),
        cos=functools.partial(_wave, info, 0),
        rint=functools.partial(_rint, info),
        with_gradient_of=lambda value, _: value,
        stop_gradient=lambda x: x,
        atan2=functools.partial(_atan2, info),
        exp=functools.partial(_exp, info),
        expm1=functools.partial(_expm1, info),
        log=functools.partial(_log, info),
    )
    inputs = [primitives.placeholders(size) for size in program.input_sizes]
    return record(inputs, run(program, operations, *inputs))
