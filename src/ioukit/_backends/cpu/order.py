"""Stable orderings: by falling score, and by group."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import (
    Floats,
    Ints,
    Keys,
    Longs,
    Out,
    helper,
    kernel,
)

Array = Any


@kernel
def _pack(scores: Floats, index_bits: int, keys: Out[Keys]) -> None:
    """Keys that sort by the leading bits of the falling score, and then by index."""
    one = np.uint64(1)
    index_mask = (one << np.uint64(index_bits)) - one
    for i in range(len(scores)):
        bits = np.float64(scores[i] + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
        falling = bits if bits >> np.uint64(63) else ~bits & (~np.uint64(0) >> one)
        keys[i] = falling & ~index_mask | np.uint64(i)


@kernel
def _unpack(scores: Floats, index_bits: int, keys: Keys, order: Out[Ints]) -> int:
    """Fills `order`, and counts the places where the score rises or is NaN."""
    rises, previous = 0, np.inf
    for i in range(len(keys)):
        order[i] = np.int64(keys[i]) & ((1 << index_bits) - 1)
        rises += not scores[order[i]] <= previous
        previous = scores[order[i]]
    return rises


def by_falling_score(scores: Array, starts: Array | None = None) -> Array:
    """The int32 indices of float64 scores, highest first. Ties keep their order.

    With `starts`, each run between two of them is ordered on its own. NumPy sorts 64-bit keys
    with vector instructions, over ten times faster than its stable argsort.
    """
    index_bits = len(scores).bit_length()
    keys, order = np.empty(len(scores), np.uint64), np.empty(len(scores), np.int32)
    _pack(scores, index_bits, keys)
    edges = [0, len(scores)] if starts is None else starts.tolist()
    for start, stop in itertools.pairwise(edges):
        own_keys, own = keys[start:stop], order[start:stop]
        own_keys.sort()
        if _unpack(scores, index_bits, own_keys, own):
            # Some scores differ only in the bits that the index took. Nearly sorted input is quick.
            own[:] = own[np.argsort(-scores[own], kind="stable")]
    return order


def few_by_falling_score(scores: Array) -> Array | None:
    """`by_falling_score` in the fewest calls, or None for NaN or very close scores."""
    scores, keys = scores.astype(np.float64), np.empty(len(scores), np.uint64)
    order = np.empty(len(scores), np.int32)
    _pack(scores, 16, keys)
    keys.sort()
    return None if _unpack(scores, 16, keys, order) else order


@helper
def rank_by_counting(scores: Array, order: Array) -> None:
    """`by_falling_score` inside a kernel: quadratic, but the quickest way for a few hundred."""
    count, lowest = len(scores), scores.dtype.type(-np.inf)
    ahead, tied = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for at in range(0, count, 4):  # Four at a time, as storing `ahead` is the slow part.
        first = scores[at]
        second = scores[at + 1] if at + 1 < count else lowest
        third = scores[at + 2] if at + 2 < count else lowest
        fourth = scores[at + 3] if at + 3 < count else lowest
        for k in range(count):
            own = scores[k]
            ahead[k] += (first > own) + (second > own) + (third > own) + (fourth > own)
    for k in range(count):
        order[ahead[k] + tied[ahead[k]]] = k
        tied[ahead[k]] += 1


@kernel
def _counting_sort(groups: Ints, rows: Ints, starts: Out[Longs], grouped: Out[Ints]) -> None:
    for i in range(len(rows)):
        starts[groups[rows[i]] + 2] += 1
    for group in range(2, len(starts)):
        starts[group] += starts[group - 1]
    for i in range(len(rows)):
        slot = groups[rows[i]] + 1
        grouped[starts[slot]] = rows[i]
        starts[slot] += 1


def by_group(rows: Array, groups: Array, count: int) -> tuple[Array, Array]:
    """`rows` ordered by `groups[rows]`, which lie in 0..count, and each group's start."""
    starts, grouped = np.zeros(count + 2, np.int64), np.empty(len(rows), np.int32)
    _counting_sort(groups, rows, starts, grouped)
    return grouped, starts[:-1]
