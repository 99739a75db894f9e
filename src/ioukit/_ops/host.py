"""Brings the arguments of the functions that search or sort to the host, checked."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends import eager
from ioukit._formulas import jobs
from ioukit._formulas.boxes import ROTATED
from ioukit._ops.checks import check_boxes, with_columns
from ioukit._ops.libraries import on_numpy, to_numpy
from ioukit._ops.options import whole

Array = Any


class TooLargeError(MemoryError, ValueError):
    """A result that cannot fit in memory, refused before it is made."""


def afford(size: float, what: str, fix: str) -> None:
    """Raise unless about `size` bytes are free. Small results are never refused."""
    if size < 2**28:
        return
    import psutil

    process, room = psutil.Process(), psutil.virtual_memory().available
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room = min(room, cap - process.memory_info().vms)
    if size > room:
        raise TooLargeError(
            f"{what} would need about {size / 1e9:,.1f} GB, and {room / 1e9:,.1f} GB are free: "
            f"{fix}"
        )


def one_set(name: str, boxes: Array, fmt: str) -> Array:
    boxes = with_columns(name, boxes, fmt)
    if boxes.ndim != 2:
        raise ValueError(f"{name} must have one row a box, not shape {tuple(boxes.shape)}")
    return boxes


def box_sets(fmt: str, check: bool = True, **named: Array) -> list[Array]:
    """One or two sets of boxes as contiguous NumPy arrays of one float type."""
    arrays = [to_numpy(boxes) for boxes in named.values()]
    arrays = list(on_numpy.floats(arrays[0], arrays[-1])[: len(arrays)])
    arrays = [
        np.ascontiguousarray(one_set(name, boxes, fmt))
        for name, boxes in zip(named, arrays, strict=True)
    ]
    if check:
        check_boxes(list(named), arrays, fmt)
    return arrays


def for_kernels(boxes: Array, fmt: str) -> Array:
    """Rotated boxes are computed in float64: see `libraries.widened`."""
    return on_numpy.widest(boxes) if fmt in ROTATED else boxes


def per_box(name: str, values: Array, count: int) -> Array:
    if values.shape != (count,):
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but needs one entry a box: shape ({count},)"
        )
    return values


def score_column(scores: Array, count: int, lowest: float | None = None) -> Array:
    """Scores in their own float type. NaN is refused, and so is anything outside lowest..inf."""
    scores = per_box("scores", to_numpy(scores), count)
    scores = scores.astype(on_numpy.working_type(scores), copy=False)
    fine = scores == scores if lowest is None else (scores >= lowest) & (scores < np.inf)
    if not fine.all():
        row, need = (
            int(fine.argmin()),
            "a number" if lowest is None else f"finite and at least {lowest}",
        )
        raise ValueError(f"row {row} of scores is {scores[row]}, but must be {need}")
    return scores


def group_codes(groups: Array | None, count: int, name: str = "groups") -> Array | None:
    """Any labels as small int32 numbers from 0, in the labels' own order."""
    if groups is None:
        return None
    groups = per_box(name, to_numpy(groups), count)
    if groups.dtype.kind in "iub" and count and groups.min() >= 0 and groups.max() < 4096:
        return groups.astype(np.int32)
    if groups.dtype.kind == "f" and np.isnan(groups).any():
        raise ValueError(f"row {np.isnan(groups).argmax()} of {name} is nan")
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def most_kept(max_keep: int | None, count: int) -> int:
    return count if max_keep is None else min(whole("max_keep", max_keep, 0), count)


def quad_areas(quads: Array) -> Array:
    return eager.apply(eager.NUMPY, jobs.quad_area(), eager.columns(quads))[0][0]


def converted(boxes: Array, from_fmt: str, to_fmt: str) -> Array:
    """Unchecked, and with no kernel to compile."""
    return eager.convert(eager.NUMPY, jobs.conversion(from_fmt, to_fmt), boxes)
