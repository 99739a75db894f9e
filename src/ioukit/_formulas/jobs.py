"""Whole computations, assembled from the formulas and recorded for the back ends."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ioukit._formulas import loss
from ioukit._formulas.boxes import FORMATS, ROTATED
from ioukit._formulas.gradient import gradient
from ioukit._formulas.measures import MEASURES
from ioukit._formulas.pair import Pair, pair_of, reference_pair_of
from ioukit._formulas.primitives import (
    ZERO,
    Expr,
    absolute,
    equal,
    exp,
    maximum,
    minimum,
    nan_unless_finite,
    placeholders,
    ratio,
    square,
    where,
)
from ioukit._formulas.program import Program, record, terms_of
from ioukit._formulas.rotated_pair import RotatedPair
from ioukit._formulas.shapes import Box


class Variant(NamedTuple):
    """The choices that change a formula's steps, and so get a kernel of their own."""

    measure: str
    fmt: str
    form: str = "measure"
    """`measure` itself, the `linear` or `log` loss, or soft NMS's `linear` or `gaussian decay`."""
    focal: bool = False
    weighted: bool = False


class Job(NamedTuple):
    """A variant with the numbers that its kernel takes at run time."""

    variant: Variant
    parameter: float = 0.0
    gamma: float = 0.0


Wanted = tuple[bool, bool, bool]
"""Whether to compute the gradient in the first box, the second box and the weight."""
NO_GRADIENT: Wanted = (False, False, False)


def _pair(
    fmt: str, a: Sequence[Expr], b: Sequence[Expr], tame: bool = False, apart: bool = False
) -> Pair:
    first, second = (
        shape if tame else shape.collapsed() for shape in map(FORMATS[fmt].box, (a, b))
    )
    return (
        RotatedPair(first, second, apart)
        if fmt in ROTATED
        else pair_of(first.upright(), second.upright())
    )


def measure_of(
    variant: Variant, a: Sequence[Expr], b: Sequence[Expr], parameter: Expr, tame: bool = False
) -> Expr:
    return MEASURES[variant.measure].of(_pair(variant.fmt, a, b, tame), parameter)


def value_of(
    variant: Variant, a: Sequence[Expr], b: Sequence[Expr], parameter: Expr, gamma: Expr, tame: bool
) -> Expr:
    value = measure_of(variant, a, b, parameter, tame)
    if variant.form != "measure":
        lowest = MEASURES[variant.measure].lowest
        value = 1 - value if variant.form == "linear" else loss.log_loss(value, lowest)
        if variant.focal:
            iou = measure_of(variant._replace(measure="iou"), a, b, parameter, tame)
            value = loss.focal_factor(iou, gamma) * value
        if not tame:
            fmt = FORMATS[variant.fmt]
            value += loss.inversion_penalty(fmt.box(a), fmt.box(b).collapsed())
    # Squared, so that the gradient is NaN as well.
    return value if tame else value + square(nan_unless_finite(*a, *b))


@functools.cache
def paired(variant: Variant, wanted: Wanted = NO_GRADIENT, tame: bool = False) -> Program:
    """(a, b, [weight], [parameter, gamma, upstream]) -> ([value], three gradients, [invalid]).

    A gradient is multiplied by `upstream`, and is empty unless wanted. `invalid` speaks of both
    boxes for a measure, and of the target alone for a loss. The `tame` program takes half the
    steps, and is right for the pairs that `wild` does not flag.
    """
    fmt = FORMATS[variant.fmt]
    inputs = [placeholders(size) for size in (fmt.columns, fmt.columns, 1, 3)]
    a: Sequence[Expr]
    b: Sequence[Expr]
    a, b, (weight,), (parameter, gamma, upstream) = inputs
    invalid = (
        fmt.is_invalid(b) | fmt.is_invalid(a) if variant.form == "measure" else fmt.is_invalid(b)
    )
    if variant.weighted:
        a, b = loss.frozen_if_unweighted(a, weight), loss.frozen_if_unweighted(b, weight)
    value = value_of(variant, a, b, parameter, gamma, tame)
    if variant.weighted:
        value = loss.weighted(value, weight)
        invalid &= ~equal(weight, 0)  # Rows of weight 0 are padding, and may hold anything.
    gradients = [
        gradient(value, group, upstream) if want else []
        for group, want in zip(inputs[:3], wanted, strict=True)
    ]
    return record(inputs, [[value], *gradients, [invalid]])


@functools.cache
def wild(fmt: str) -> Program:
    """(a, b) -> ([whether either box is flat, inverted or not finite])"""
    inputs = [placeholders(FORMATS[fmt].columns) for _ in range(2)]
    a, b = (FORMATS[fmt].box(numbers) for numbers in inputs)
    least = minimum(minimum(*a.sizes()), minimum(*b.sizes()))
    flagged = ~(least + nan_unless_finite(sum(inputs[0] + inputs[1], ZERO)) > 0)
    return record(
        inputs, [[flagged | a.is_malformed() | b.is_malformed() if fmt == "quad" else flagged]]
    )


class Staged(NamedTuple):
    """A measure cut into what each box needs alone and what is left for each pair."""

    first: Program
    """(a) -> (terms of a, [invalid])"""
    second: Program
    """(b) -> (terms of b, [invalid])"""
    pair: Program
    """(terms of a, terms of b, [parameter]) -> ([value])"""


def _stages(
    fmt: str, a: Sequence[Expr], b: Sequence[Expr], numbers: Sequence[Expr], results: Sequence[Expr]
) -> list[Program]:
    terms_a, terms_b = terms_of(a, results), terms_of(b, results)
    return [
        record([a], [terms_a, [FORMATS[fmt].is_invalid(a)]]),
        record([b], [terms_b, [FORMATS[fmt].is_invalid(b)]]),
        *(record([terms_a, terms_b, numbers], [[result]]) for result in results),
    ]


@functools.cache
def staged(variant: Variant, exceeding: bool = False) -> Staged:
    """With `exceeding`, `pair` takes [parameter, threshold] and says if the value is above that."""
    columns = FORMATS[variant.fmt].columns
    a, b, numbers = (placeholders(size) for size in (columns, columns, 1 + exceeding))
    value = measure_of(variant, a, b, numbers[0]) + (nan_unless_finite(*a) + nan_unless_finite(*b))
    return Staged(
        *_stages(variant.fmt, a, b, numbers, [value > numbers[1] if exceeding else value])
    )


@functools.cache
def staged_with_shortcut(variant: Variant) -> list[Program]:
    """`staged` for rotated boxes, then two more programs like its last: whether the boxes may
    meet, and the value if they do not.
    """
    columns = FORMATS[variant.fmt].columns
    a, b, numbers = (placeholders(size) for size in (columns, columns, 1))
    near, far = _pair(variant.fmt, a, b), _pair(variant.fmt, a, b, apart=True)
    assert isinstance(near, RotatedPair)
    spoilt = nan_unless_finite(*a) + nan_unless_finite(*b)
    value, apart = (MEASURES[variant.measure].of(pair, numbers[0]) + spoilt for pair in (near, far))
    return _stages(variant.fmt, a, b, numbers, [value, near.may_meet, apart])


@functools.cache
def gradient_step(variant: Variant, side: int) -> Program:
    """(own box, other box, totals, [parameter, upstream]) -> (totals plus the own box's gradient).

    The own box is the measure's first (side 0) or second (side 1).
    """
    columns = FORMATS[variant.fmt].columns
    inputs = [placeholders(size) for size in (columns, columns, columns, 2)]
    own, other, totals, (parameter, upstream) = inputs
    a, b = (other, own) if side else (own, other)
    value = measure_of(variant, a, b, parameter) + square(nan_unless_finite(*own, *other))
    return record(inputs, [list(map(Expr.__add__, totals, gradient(value, own, upstream)))])


@functools.cache
def between(variant: Variant, reverse: bool = False) -> Program:
    """(a, b, [parameter]) -> ([value]), for finite boxes. `reverse` takes b first.

    For a decay, the last group also has sigma or the threshold, and the value is a score's factor.
    """
    columns = FORMATS[variant.fmt].columns
    a, b, numbers = inputs = [
        placeholders(n) for n in (columns, columns, 1 + (variant.form != "measure"))
    ]
    a, b = (b, a) if reverse else (a, b)
    value = measure_of(variant, a, b, numbers[0])
    if variant.form == "gaussian decay":
        value = exp(-ratio(square(maximum(value, 0)), numbers[1]))
    elif variant.form == "linear decay":
        value = where(value > numbers[1], 1 - maximum(value, 0), 1)
    return record(inputs, [[value]])


@functools.cache
def bounds(fmt: str) -> Program:
    """(box, a `Reach` and the relative rounding to allow for) -> (an xyxy rectangle)"""
    inputs = [placeholders(FORMATS[fmt].columns), placeholders(5)]
    box, (per_size, per_diagonal, fixed, flat, rounding) = (
        FORMATS[fmt].box(inputs[0]).collapsed().upright(),
        inputs[1],
    )
    least = maximum(per_diagonal * (box.x.size + box.y.size), fixed)  # The sum bounds the diagonal.
    least = where(box.x.size * box.y.size > 0, least, maximum(least, flat))
    lows, highs = [], []
    for span in box:
        centre, half = (
            span.centre(),
            maximum(per_size * span.size, least),
        )
        half += rounding * (absolute(centre) + span.size + half) + nan_unless_finite(*inputs[0])
        lows.append(centre - half)
        highs.append(centre + half)
    return record(inputs, [lows + highs])


@functools.cache
def touching() -> Program:
    """(lows and highs of x, y and group, an xyxy rectangle, [group]) -> ([if they touch])"""
    node, box, (group,) = inputs = [placeholders(size) for size in (6, 4, 1)]
    lows, highs = (*box[:2], group), (*box[2:], group)
    tests = [(node[k] <= highs[k]) & (node[k + 3] >= lows[k]) for k in range(3)]
    return record(inputs, [[tests[0] & tests[1] & tests[2]]])


@functools.cache
def scoring(measure: str, detection_fmt: str, truth_fmt: str) -> Program:
    """(detection, object, [crowd, pixel, parameter]) -> ([value]), rounded as evaluation needs.

    Against a crowd, the value is the share of the detection that lies inside it.
    """
    found_format, true_format = FORMATS[detection_fmt], FORMATS[truth_fmt]
    inputs = [placeholders(size) for size in (found_format.columns, true_format.columns, 3)]
    found, true, (crowd, pixel, parameter) = inputs
    a, b = found_format.box(found), true_format.box(true)
    upright = isinstance(a, Box) and isinstance(b, Box)
    pair = reference_pair_of(a.upright(), b.upright(), pixel) if upright else RotatedPair(a, b)
    definition, inside = MEASURES[measure], MEASURES["iof"].of(pair, parameter)
    in_crowd = where(inside > 0, inside, definition.lowest)
    return record(inputs, [[where(crowd > 0, in_crowd, definition.of(pair, parameter))]])


@functools.cache
def conversion(from_fmt: str, to_fmt: str) -> Program:
    """(box) -> (box, [invalid])"""
    source = FORMATS[from_fmt]
    box = placeholders(source.columns)
    encode = FORMATS[to_fmt].numbers
    result = encode(source.box(box)) if encode and from_fmt != to_fmt else box
    return record([box], [result, [source.is_invalid(box)]])


@functools.cache
def malformed(fmt: str) -> Program:
    """(box) -> ([whether its finite numbers describe no box])"""
    box = placeholders(FORMATS[fmt].columns)
    return record([box], [[FORMATS[fmt].box(box).is_malformed()]])


@functools.cache
def quad_area() -> Program:
    """(quad) -> ([area])"""
    quad = placeholders(8)
    return record([quad], [[FORMATS["quad"].box(quad).quad().area()]])
