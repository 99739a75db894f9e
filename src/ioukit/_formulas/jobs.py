"""Whole computations, assembled from the formulas and recorded for the back ends."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ioukit._formulas import loss
from ioukit._formulas.boxes import FORMATS
from ioukit._formulas.gradient import gradient
from ioukit._formulas.measures import MEASURES
from ioukit._formulas.pair import pair_of, reference_pair_of
from ioukit._formulas.primitives import (
    ZERO,
    Expr,
    equal,
    minimum,
    nan_unless_finite,
    placeholders,
    square,
    where,
)
from ioukit._formulas.program import Program, record, terms_of


class Variant(NamedTuple):
    """The choices that change a formula's steps, and so get a kernel of their own."""

    measure: str
    fmt: str
    form: str = "measure"
    """`measure` itself, or the `linear` or `log` loss."""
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


def _measure(
    variant: Variant, a: Sequence[Expr], b: Sequence[Expr], parameter: Expr, tame: bool = False
) -> Expr:
    first, second = FORMATS[variant.fmt].box(a), FORMATS[variant.fmt].box(b)
    pair = pair_of(first, second) if tame else pair_of(first.collapsed(), second.collapsed())
    return MEASURES[variant.measure].of(pair, parameter)


def _value(
    variant: Variant, a: Sequence[Expr], b: Sequence[Expr], parameter: Expr, gamma: Expr, tame: bool
) -> Expr:
    value = _measure(variant, a, b, parameter, tame)
    if variant.form != "measure":
        lowest = MEASURES[variant.measure].lowest
        value = 1 - value if variant.form == "linear" else loss.log_loss(value, lowest)
        if variant.focal:
            iou = _measure(variant._replace(measure="iou"), a, b, parameter, tame)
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
    value = _value(variant, a, b, parameter, gamma, tame)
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
    least = minimum(minimum(a.x.size, a.y.size), minimum(b.x.size, b.y.size))
    return record(inputs, [[~(least + nan_unless_finite(sum(inputs[0] + inputs[1], ZERO)) > 0)]])


class Staged(NamedTuple):
    """A measure cut into what each box needs alone and what is left for each pair."""

    first: Program
    """(a) -> (terms of a, [invalid])"""
    second: Program
    """(b) -> (terms of b, [invalid])"""
    pair: Program
    """(terms of a, terms of b, [parameter]) -> ([value])"""


@functools.cache
def staged(variant: Variant) -> Staged:
    fmt = FORMATS[variant.fmt]
    a, b, (parameter,) = (placeholders(size) for size in (fmt.columns, fmt.columns, 1))
    value = _measure(variant, a, b, parameter) + (nan_unless_finite(*a) + nan_unless_finite(*b))
    terms_a, terms_b = terms_of(a, [value]), terms_of(b, [value])
    return Staged(
        record([a], [terms_a, [fmt.is_invalid(a)]]),
        record([b], [terms_b, [fmt.is_invalid(b)]]),
        record([terms_a, terms_b, [parameter]], [[value]]),
    )


@functools.cache
def gradient_step(variant: Variant, side: int) -> Program:
    """(own box, other box, totals, [parameter, upstream]) -> (totals plus the own box's gradient).

    The own box is the measure's first (side 0) or second (side 1).
    """
    columns = FORMATS[variant.fmt].columns
    inputs = [placeholders(size) for size in (columns, columns, columns, 2)]
    own, other, totals, (parameter, upstream) = inputs
    a, b = (other, own) if side else (own, other)
    value = _measure(variant, a, b, parameter) + square(nan_unless_finite(*own, *other))
    return record(inputs, [list(map(Expr.__add__, totals, gradient(value, own, upstream)))])


@functools.cache
def scoring(measure: str, detection_fmt: str, truth_fmt: str) -> Program:
    """(detection, object, [crowd, pixel, parameter]) -> ([value]), rounded as evaluation needs.

    Against a crowd, the value is the share of the detection that lies inside it.
    """
    found_format, true_format = FORMATS[detection_fmt], FORMATS[truth_fmt]
    inputs = [placeholders(size) for size in (found_format.columns, true_format.columns, 3)]
    found, true, (crowd, pixel, parameter) = inputs
    pair = reference_pair_of(found_format.box(found), true_format.box(true), pixel)
    definition, inside = MEASURES[measure], MEASURES["iof"].of(pair, parameter)
    in_crowd = where(inside > 0, inside, definition.lowest)
    return record(inputs, [[where(crowd > 0, in_crowd, definition.of(pair, parameter))]])


@functools.cache
def conversion(from_fmt: str, to_fmt: str) -> Program:
    """(box) -> (box, [invalid])"""
    source = FORMATS[from_fmt]
    box = placeholders(source.columns)
    result = box if from_fmt == to_fmt else FORMATS[to_fmt].numbers(source.box(box))
    return record([box], [result, [source.is_invalid(box)]])


@functools.cache
def malformed(fmt: str) -> Program:
    """(box) -> ([whether its finite numbers describe no box])"""
    box = placeholders(FORMATS[fmt].columns)
    return record([box], [[FORMATS[fmt].is_malformed(box)]])
