"""Greedy matching in order of score, at every threshold at once. It knows no geometry."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import (
    Flags,
    Floats,
    Ints,
    Longs,
    Out,
    kernel,
)
from ioukit._evaluation.candidates import Candidates

Array = Any


@kernel
def _match(
    position: Ints,
    truth: Ints,
    value: Floats,
    passes: Longs,
    ignored: Flags,
    reusable: Flags,
    taken: Out[Longs],
    won: Out[Longs],
) -> None:
    start = 0
    while start < len(position):
        stop = start + 1
        while stop < len(position) and position[stop] == position[start]:
            stop += 1
        unmatched = -1  # A bit for each threshold.
        while True:
            best = -1
            for pair in range(start, stop):
                if not passes[pair] & unmatched & ~taken[truth[pair]]:
                    continue
                # An object that counts beats an ignored one. As in pycocotools, the later of
                # two equal objects wins (test_pycocotools_parity.py).
                if (
                    best < 0
                    or ignored[truth[pair]] < ignored[truth[best]]
                    or (ignored[truth[pair]] == ignored[truth[best]] and value[pair] >= value[best])
                ):
                    best = pair
            if best < 0:
                break
            won[best] = passes[best] & unmatched & ~taken[truth[best]]
            unmatched &= ~won[best]
            if not reusable[truth[best]]:
                taken[truth[best]] |= won[best]
        start = stop


@kernel
def _passes(
    position: Ints,
    truth: Ints,
    value: Floats,
    least: Floats,
    crowd: Flags,
    only_best: bool,
    passes: Out[Longs],
) -> None:
    best = -1
    for pair in range(len(value)):
        bits = 0
        for threshold in range(len(least)):
            bits |= (value[pair] >= least[threshold]) << threshold
        passes[pair] = bits
        if only_best and not crowd[truth[pair]]:
            if best < 0 or position[best] != position[pair]:
                best = pair
            elif value[pair] > value[best]:
                passes[best], best = 0, pair
            else:
                passes[pair] = 0


def passing(candidates: Candidates, least: Array, crowd: Array, only_best: bool) -> Array:
    """For each pair, a bit for each threshold at which it may match.

    With `only_best`, a detection may match crowds and its best object, the first of equals.
    """
    passes = np.empty(len(candidates.value), np.int64)
    _passes(*candidates, least, crowd, only_best, passes)
    return passes


def match(candidates: Candidates, passes: Array, ignored: Array, reusable: Array) -> Array:
    """For each pair, a bit for each threshold at which it is matched."""
    won = np.zeros(len(passes), np.int64)
    _match(*candidates, passes, ignored, reusable, np.zeros(len(ignored), np.int64), won)
    return won
