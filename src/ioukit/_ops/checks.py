"""Checks on boxes, and messages that say what is wrong with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ioukit._backends import cpu, eager
from ioukit._backends.threads import ranges
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS

Array = Any
_NATIVE = frozenset(map(np.dtype, ("float32", "float64")))


def with_columns(name: str, boxes: Array, fmt: str) -> Array:
    """`boxes`, once its last axis is known to fit `fmt`. An empty list counts as no boxes."""
    columns, shape = FORMATS[fmt].columns, boxes.shape
    if len(shape) and shape[-1] == columns:
        return boxes
    if len(shape) == 1 and shape[0] == 0:
        return boxes.reshape(0, columns)
    raise ValueError(
        f"{name} has shape {tuple(shape)}, but fmt={fmt!r} needs {columns} numbers in the last axis"
    )


def first_invalid(rows: Array, fmt: str) -> int | None:
    """The first of the (N, columns) rows with a negative size or a number that is not finite."""
    for start, stop in ranges(len(rows), 16384):
        part = rows[start:stop]
        with np.errstate(all="ignore"):
            [[malformed]] = eager.apply(eager.NUMPY, jobs.malformed(fmt), eager.columns(part))
        finite = np.isfinite(part)
        if malformed.any() or not finite.all():
            return start + int((malformed | ~finite.all(axis=1)).argmax())
    return None


def first_invalid_by_kernel(rows: Array, fmt: str) -> int | None:
    """Quicker than `first_invalid` when all rows are valid, but it loads Numba."""
    native = rows.dtype in _NATIVE and rows.flags.c_contiguous
    return first_invalid(rows, fmt) if not native or cpu.paired.any_invalid(rows, fmt) else None


def fault(rows: Array, row: int, fmt: str, option: str = "fmt={!r}") -> str:
    """What is wrong with one row, and the format that the rows are more likely to be in."""
    shown = f"[{', '.join(f'{x:.7g}' for x in rows[row].tolist())}]"
    if not np.isfinite(rows[row]).all():
        return f"{shown}, which is not finite"
    if fmt == "quad":
        return f"{shown}, whose sides cross. List the corners in order around the shape"
    message = f"{shown}, which has a negative width or height in {option.format(fmt)}"
    if fmt == "xyxy" and (rows[:, 2:] >= 0).all():
        likely = " or ".join(map(option.format, ("xywh", "cxcywh")))
        return f"{message}. If the last two numbers are a size, use {likely}"
    return message


def check_boxes(names: Sequence[str], arrays: Sequence[Array], fmt: str) -> None:
    """Raise for the first invalid box in any of the NumPy arrays."""
    for name, boxes in zip(names, arrays, strict=True):
        rows = boxes.reshape(-1, boxes.shape[-1])
        row = first_invalid_by_kernel(rows, fmt)
        if row is not None:
            place = tuple(map(int, np.unravel_index(row, boxes.shape[:-1] or (1,))))
            where = place[0] if len(place) == 1 else place
            raise ValueError(f"row {where} of {name} is {fault(rows, row, fmt)}")


def check_pair(variant: jobs.Variant, a: Array, b: Array, weight: Array | None = None) -> None:
    """Check both boxes of a measure, or those targets of a loss that have any weight."""
    if variant.form == "measure":
        check_boxes(("a", "b"), (a, b), variant.fmt)
    else:
        target = b if weight is None else np.where(weight[..., None] == 0, 0, b)
        check_boxes(("target",), (target,), variant.fmt)
