"""Fits many boxes to their targets at once, for the regression simulation."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Floats,
    Kernel,
    Out,
    Reals,
    Reals2,
    compile_kernel,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import (
    lane_count,
    lane_sum,
    load_block,
    load_rows,
    store_block,
    store_rows,
)
from ioukit._backends.threads import in_parallel, ranges
from ioukit._formulas import descent, jobs

Array = Any
_STEP = _TAME_STEP = _WILD = _LANES = _STATE = SUPPLIED
_CASES_PER_RUN = 256  # Their state stays in the nearest cache through all the steps.


def _descend(
    starts: Reals2,
    targets: Reals2,
    rates: Reals2,
    parameter: float,
    gamma: float,
    final: Out[Reals],
    totals: Out[Floats],
) -> None:
    state, goals = (
        np.empty(_CASES_PER_RUN * _STATE, np.float32),
        np.empty(_CASES_PER_RUN * 4, np.float32),
    )
    zeros = np.zeros(4 * _LANES, np.float32)
    for first in range(0, len(starts), _CASES_PER_RUN):
        count = min(len(starts) - first, _CASES_PER_RUN)
        blocks = (count + _LANES - 1) // _LANES
        for block in range(blocks):
            left = count - block * _LANES
            nothing = load_block(zeros, 0, 4)
            whole = load_rows(starts, first + block * _LANES, left, 4) + nothing + nothing
            store_block(state, block, whole[:_STATE])
            store_block(goals, block, load_rows(targets, first + block * _LANES, left, 4))
        for step in range(len(rates)):
            numbers, total = (parameter, gamma, rates[step, 0], rates[step, 1]), 0.0
            for block in range(blocks):
                now, goal = load_block(state, block, _STATE), load_block(goals, block, 4)
                if _WILD(now[:4], goal)[0][0]:
                    after, error = _STEP(now, goal, numbers)
                else:
                    after, error = _TAME_STEP(now, goal, numbers)
                store_block(state, block, after)
                total += lane_sum(error[0], count - block * _LANES)
                if step + 1 == len(rates):
                    store_rows(final, first + block * _LANES, count - block * _LANES, error)
            totals[step] += total


@functools.cache
def _descent_kernel(variant: jobs.Variant, adam: bool) -> Kernel:
    wild, tame = (descent.step(variant, adam, tame) for tame in (False, True))
    return compile_kernel(
        _descend,
        "float32",
        (variant, adam),
        _STEP=formula(wild, "float32"),
        _TAME_STEP=formula(tame, "float32"),
        _WILD=formula(jobs.wild(variant.fmt), "float32"),
        _LANES=lane_count("float32"),
        _STATE=wild.input_sizes[0],
    )


def descend(
    job: jobs.Job, starts: Array, targets: Array, rates: Array, adam: bool
) -> tuple[Array, Array]:
    """Each float32 case's final error, and the mean error after each step."""
    compiled, final = _descent_kernel(job.variant, adam), np.empty(len(starts), np.float32)
    schedule = descent.schedule(rates, adam).astype(np.float32)

    def run(span: tuple[int, int]) -> Array:
        rows, totals = slice(*span), np.zeros(len(rates))
        compiled(
            starts[rows], targets[rows], schedule, job.parameter, job.gamma, final[rows], totals
        )
        return totals

    return final, np.sum(in_parallel(run, ranges(len(starts), 16384)), axis=0) / len(starts)
