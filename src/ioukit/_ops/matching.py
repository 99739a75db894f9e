"""Pairs between two sets of boxes: all that overlap, or a one-to-one choice of them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ioukit._backends import cpu
from ioukit._formulas.boxes import ROTATED
from ioukit._formulas.jobs import Job
from ioukit._formulas.measures import MEASURES
from ioukit._ops import host
from ioukit._ops.libraries import arithmetic_for, library_of, on_numpy
from ioukit._ops.options import Measure, choice, job_for, threshold_for

Array = Any
_DENSE_PAIRS = 1 << 17  # Up to here, the whole matrix is quicker than the index.
_DENSE_ASSIGNMENT = 100 * 100


class Pairs(NamedTuple):
    """`values[k]` is the measure of `a[rows[k]]` against `b[cols[k]]`, in row-major order."""

    rows: Array
    cols: Array
    values: Array


class Matching(NamedTuple):
    """Like `Pairs`, with each row and column at most once, and those left over in rising order."""

    rows: Array
    cols: Array
    values: Array
    unmatched_rows: Array
    unmatched_cols: Array


def _afford(count: float) -> None:
    host.afford(
        48 * count,
        f"the {count:,.0f} or more pairs",
        "raise iou_threshold, or pass fewer boxes at a time",
    )


def find_pairs(job: Job, a: Array, b: Array, least: float, groups: Array | None = None) -> Pairs:
    """For checked host arrays. With `groups`, both are one set, and pairs stay within a group."""
    least, wide = (
        float(a.dtype.type(least)),
        [host.for_kernels(boxes, job.variant.fmt) for boxes in (a, b)],
    )
    if wide[0].dtype != a.dtype:  # What rounds to the threshold passes, as in the matrix.
        rows, cols, values = find_pairs(job, wide[0], wide[1], least - abs(least) * 2**-23, groups)
        passing = (values := values.astype(a.dtype)) >= least
        return Pairs(rows[passing], cols[passing], values[passing])
    if len(a) * len(b) > _DENSE_PAIRS // (8 if job.variant.fmt in ROTATED else 1):
        codes = (
            (np.zeros(len(a), np.int32), np.zeros(len(b), np.int32))
            if groups is None
            else (groups, groups)
        )
        return Pairs(*cpu.sparse.pairs(job, a, b, least, codes, _afford))
    values = cpu.matrix.matrix(job, a, b)[0]
    passing = values >= least if groups is None else (values >= least) & (groups[:, None] == groups)
    places = np.flatnonzero(passing).astype(np.int64, copy=False)
    rows = places // max(len(b), 1)
    return Pairs(rows, places - rows * len(b), values.take(places))


def iou_sparse(
    a: Array,
    b: Array,
    iou_threshold: float = 0.5,
    *,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
) -> Pairs:
    """The entries of `iou_matrix(a, b)` at or above the threshold, without making the matrix.

    Raises:
        MemoryError: At once, if the pairs cannot fit in memory.

    >>> iou_sparse([[0, 0, 4, 4], [9, 9, 10, 10]], [[20, 0, 24, 4], [0, 0, 4, 2]])
    Pairs(rows=array([0]), cols=array([1]), values=array([0.5]))
    """
    job, library = job_for(measure, fmt), library_of(a, b)
    least = threshold_for(job.variant.measure, iou_threshold)
    first, second = host.box_sets(fmt, a=a, b=b)
    return Pairs(
        *(library.from_numpy(column, a, b) for column in find_pairs(job, first, second, least))
    )


def match(
    a: Array,
    b: Array,
    iou_threshold: float = 0.5,
    *,
    method: str = "optimal",
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
) -> Matching:
    """Pair boxes one to one, among the pairs at or above the threshold.

    `optimal` gives the largest total of the measure; with a negative threshold, of the measure
    counted from the bottom of its range. `greedy` takes the best free pair each time, and ties go
    to the lower row, then the lower column.

    >>> m = match([[0, 0, 10, 10], [5, 0, 15, 10]], [[1, 0, 11, 10], [-3, 0, 7, 10]], 0.3)
    >>> m.rows, m.cols
    (array([0, 1]), array([1, 0]))
    """
    job = job_for(measure, fmt)
    least = threshold_for(job.variant.measure, iou_threshold)
    lowest = MEASURES[job.variant.measure].lowest if least < 0 else 0.0
    if (
        type(a) is type(b) is np.ndarray
        and method == "optimal"
        and a.size * b.size <= 16 * _DENSE_ASSIGNMENT
    ):
        values = on_numpy.small_matrix(a, b, fmt, measure)
        if values is not None:
            return Matching(*cpu.assignment.optimal_in_matrix(values, least, lowest))
    library, method = library_of(a, b), choice("method", method, ("optimal", "greedy"))
    first, second = host.box_sets(fmt, a=a, b=b)
    shape = len(first), len(second)
    if method == "optimal" and shape[0] * shape[1] <= _DENSE_ASSIGNMENT:
        fields = cpu.assignment.optimal_in_matrix(
            arithmetic_for(fmt, first).matrix(job, first, second, False), least, lowest
        )
    else:
        pairs = find_pairs(job, first, second, least)
        choose = cpu.assignment.optimal if method == "optimal" else cpu.assignment.greedy
        weights = pairs.values.astype(np.float64) - (lowest if method == "optimal" else 0)
        chosen = np.flatnonzero(choose(pairs.rows, pairs.cols, weights, shape))
        rows, cols, values = (column.take(chosen) for column in pairs)
        fields = rows, cols, values, _others(rows, shape[0]), _others(cols, shape[1])
    return Matching(*(library.from_numpy(column, a, b) for column in fields))


def _others(used: Array, count: int) -> Array:
    free = np.ones(count, bool)
    free[used] = False
    return np.flatnonzero(free)
