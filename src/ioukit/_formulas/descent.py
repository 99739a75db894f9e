"""One step of fitting a box to its target, as in the simulation of Zheng et al. (2020)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._formulas import jobs
from ioukit._formulas.gradient import gradient
from ioukit._formulas.primitives import ONE, ZERO, absolute, placeholders, ratio, sqrt, square
from ioukit._formulas.program import Program, record

_BETAS, _EPSILON = (0.9, 0.999), 1e-8  # Adam's, as torch has them.


def schedule(rates: Any, adam: bool) -> Any:
    """For each step, the rate and the correction of Adam's second moment."""
    steps = np.arange(1, len(rates) + 1)
    return np.c_[rates / (1 - _BETAS[0] ** steps) if adam else rates, 1 / (1 - _BETAS[1] ** steps)]


def step(variant: jobs.Variant, adam: bool, tame: bool) -> Program:
    """(box and moments, target, [parameter, gamma, *schedule]) -> (box and moments, [L1 error])"""
    inputs = [placeholders(size) for size in (12 if adam else 4, 4, 4)]
    state, target, (parameter, gamma, rate, correction) = inputs
    box = state[:4]
    slopes = gradient(jobs.value_of(variant, box, target, parameter, gamma, tame), box, ONE)
    moments = []
    if adam:
        means = [
            _BETAS[0] * old + (1 - _BETAS[0]) * slope
            for old, slope in zip(state[4:8], slopes, strict=True)
        ]
        spreads = [
            _BETAS[1] * old + (1 - _BETAS[1]) * square(slope)
            for old, slope in zip(state[8:], slopes, strict=True)
        ]
        slopes = [
            ratio(mean, sqrt(spread * correction) + _EPSILON)
            for mean, spread in zip(means, spreads, strict=True)
        ]
        moments = means + spreads
    else:
        rate *= 2 - jobs.measure_of(variant._replace(measure="iou"), box, target, parameter, tame)
    moved = [number - rate * slope for number, slope in zip(box, slopes, strict=True)]
    error = sum((absolute(number - goal) for number, goal in zip(moved, target, strict=True)), ZERO)
    return record(inputs, [moved + moments, [error]])
