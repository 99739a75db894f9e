"""One-to-one choices among weighted pairs. It knows no geometry."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
from scipy import optimize, sparse

from ioukit._backends.cpu.compiler import (
    Flags,
    Floats,
    Floats2,
    Ints,
    Kernel,
    Longs,
    Out,
    Reals,
    Reals2,
    compile_kernel,
    helper,
    kernel,
)
from ioukit._backends.cpu.order import by_falling_score

Array = Any
_PAIRS_PER_SOLVE = 1024  # The sparse solver's time is quadratic, but each call has a fixed cost.


def _bonus(row: Any, col: Any, height: int, width: int) -> Any:
    """Settles ties for lower indices, paired in order. It is too small to decide more."""
    return 1e-11 * (1 - row / height) * (1 - col / width)


_compiled_bonus = helper(_bonus)


@kernel
def _take_in_order(
    order: Ints,
    rows: Longs,
    cols: Longs,
    row_used: Out[Flags],
    col_used: Out[Flags],
    chosen: Out[Flags],
) -> None:
    for k in range(len(order)):
        pair = order[k]
        if not (row_used[rows[pair]] or col_used[cols[pair]]):
            row_used[rows[pair]] = col_used[cols[pair]] = chosen[pair] = True


def greedy(rows: Array, cols: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """Which pairs are chosen by taking the heaviest free one each time. Ties go to the first."""
    chosen = np.zeros(len(rows), bool)
    _take_in_order(
        by_falling_score(weights),
        rows,
        cols,
        np.zeros(shape[0], bool),
        np.zeros(shape[1], bool),
        chosen,
    )
    return chosen


@kernel
def _settle(
    rows: Longs,
    cols: Longs,
    weights: Floats,
    height: int,
    tops: Out[Floats2],
    live: Out[Longs],
    chosen: Out[Flags],
) -> int:
    """Chooses the pairs that outweigh the next best of their row and column together, as some
    optimum has them all. Moves the undecided pairs to the front of `live`, and counts them.

    `tops` has, for each row and then each column, its best two weights and whether it is taken.
    """
    count, before = len(live), 2 * len(live)
    while 0 < 1.05 * count < before:
        for k in range(count):
            for node in (rows[live[k]], height + cols[live[k]]):
                tops[node, 0] = tops[node, 1] = 0.0
        for k in range(count):
            for node in (rows[live[k]], height + cols[live[k]]):
                tops[node, 1] = max(tops[node, 1], min(tops[node, 0], weights[live[k]]))
                tops[node, 0] = max(tops[node, 0], weights[live[k]])
        for k in range(count):
            row, col, weight = rows[live[k]], height + cols[live[k]], weights[live[k]]
            best = weight >= max(tops[row, 0], tops[col, 0], tops[row, 1] + tops[col, 1])
            if best and not (tops[row, 2] or tops[col, 2]):
                tops[row, 2] = tops[col, 2] = chosen[live[k]] = True
        count, before = 0, count
        for k in range(before):
            live[count] = live[k]
            count += not (tops[rows[live[k]], 2] or tops[height + cols[live[k]], 2])
    return count


def _solve(rows: Array, cols: Array, weights: Array) -> Array:
    rows, cols = (np.unique(ids, return_inverse=True)[1] for ids in (rows, cols))
    height, width = int(rows.max()) + 1, int(cols.max()) + 1
    if height * width <= max(16 * len(rows), 128 * 128):
        dense = np.zeros((height, width))
        dense[rows, cols] = weights
        solved, partner = optimize.linear_sum_assignment(dense, maximize=True), np.full(height, -1)
        partner[solved[0]] = solved[1]
    else:
        # The solver matches every row, so each gets a column of its own that means "unmatched".
        spare = np.arange(height)
        places = np.r_[rows, spare].astype(np.int32), np.r_[cols, width + spare].astype(np.int32)
        costs = sparse.csr_array((weights.max() + 1 - np.r_[weights, np.zeros(height)], places))
        partner = sparse.csgraph.min_weight_full_bipartite_matching(costs)[1]
    return partner[rows] == cols


def optimal(rows: Array, cols: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """Which pairs are chosen for the largest total of weights, none of which is negative."""
    chosen, live, nodes = (
        np.zeros(len(rows), bool),
        np.arange(len(rows), dtype=np.int64),
        sum(shape),
    )
    weights = weights + _bonus(rows, cols, *shape)
    live = live[: _settle(rows, cols, weights, shape[0], np.zeros((nodes, 3)), live, chosen)]
    edges = [0, len(live)]
    if len(live) > _PAIRS_PER_SOLVE:
        links = sparse.coo_array(
            (np.ones(len(live), bool), (rows[live], shape[0] + cols[live])), (nodes, nodes)
        )
        component = sparse.csgraph.connected_components(links, directed=False)[1][rows[live]]
        live, starts = (
            live[component.argsort(kind="stable")],
            np.r_[0, np.bincount(component).cumsum()],
        )
        edges = [*starts[np.unique(starts // _PAIRS_PER_SOLVE, return_index=True)[1]], len(live)]
    for start, stop in itertools.pairwise(edges):
        if len(part := live[start:stop]):
            chosen[part] = _solve(rows[part], cols[part], weights[part])
    return chosen


@helper
def _collect(values: Array, costs: Array, partner: Array, out: Array, matched: Array) -> int:
    """Writes the matched rows, the other rows, the matched columns and the other columns."""
    height, width = values.shape
    taken, count = np.zeros(height + width, np.bool_), 0
    for row in range(height):
        col = partner[row]
        if col >= 0 and costs[row, col] < 0:
            out[count], out[height + count], matched[count] = row, col, values[row, col]
            taken[row] = taken[height + col] = True
            count += 1
    at = count
    for node in range(height + width):
        if node == height:
            at = height + count
        if not taken[node]:
            out[at], at = node if node < height else node - height, at + 1
    return count


def _try_favourites(
    values: Reals2,
    least: float,
    lowest: float,
    costs: Out[Floats2],
    out: Out[Longs],
    matched: Out[Reals],
) -> int:
    """Fills `costs`. If no two rows want the same column, that is the optimum; if not, gives -1."""
    height, width = values.shape
    partner, wanted, clash = np.full(height, -1), np.zeros(width, np.bool_), False
    least = values.dtype.type(least)
    for row in range(height):
        best = 0.0
        for col in range(width):
            costs[row, col] = 0.0
            if values[row, col] >= least:
                bonus = _compiled_bonus(row, col, height, width)
                costs[row, col] = lowest - values[row, col] - bonus
                if costs[row, col] < best:
                    best, partner[row] = costs[row, col], col
        if partner[row] >= 0:
            clash |= wanted[partner[row]]
            wanted[partner[row]] = True
    return -1 if clash else _collect(values, costs, partner, out, matched)


def _take_solution(
    values: Reals2, costs: Floats2, rows: Longs, cols: Longs, out: Out[Longs], matched: Out[Reals]
) -> int:
    partner = np.full(len(values), -1)
    for k in range(len(rows)):
        partner[rows[k]] = cols[k]
    return _collect(values, costs, partner, out, matched)


@functools.cache
def _dense_kernels(dtype: Any) -> list[Kernel]:
    return [compile_kernel(step, dtype.name) for step in (_try_favourites, _take_solution)]


def optimal_in_matrix(values: Array, least: float, lowest: float) -> tuple[Array, ...]:
    """The fields of a `Matching`, in few calls: for a tracker's frame, each call counts."""
    try_favourites, take_solution = _dense_kernels(dtype := values.dtype)
    height, width = shape = values.shape
    costs, out = np.empty(shape), np.empty(height + width, np.int64)
    matched = np.empty(height, dtype)
    count = try_favourites(values, least, lowest, costs, out, matched)
    if count < 0:
        count = take_solution(values, costs, *optimize.linear_sum_assignment(costs), out, matched)
    return (
        out[:count],
        out[height : height + count],
        matched[:count],
        out[count:height],
        out[height + count :],
    )
