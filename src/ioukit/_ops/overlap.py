"""How much boxes overlap: row by row, or every box against every other."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._formulas.boxes import ROTATED
from ioukit._ops.checks import with_columns
from ioukit._ops.libraries import Library, arithmetic_for, library_of, on_numpy
from ioukit._ops.options import Measure, box_format, job_for, threshold_for

Array = Any


def iou_paired(
    a: Array,
    b: Array,
    *,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
    check: bool | None = None,
) -> Array:
    """The measure of each box in `a` against the box in the same place in `b`.

    Args:
        a: Boxes of shape (..., 4), as a NumPy, torch or JAX array or a list.
        b: The targets, of the same shape. Either side may instead be a single box.
        fmt: How the numbers describe a box.
        measure: A name or a `Measure`. Higher is closer, and empty boxes have IoU 0.
        check: Whether negative sizes and numbers that are not finite raise `ValueError`. By
            default they do on the host. Unchecked, a negative size counts as 0 and NaN spreads
            to its own pair.

    Returns:
        Shape (...), in the library and on the device of the input.

    >>> iou_paired([[0, 0, 2, 2], [0, 0, 4, 4]], [0, 0, 4, 4])
    array([0.25, 1.  ])
    """
    job, library = job_for(measure, fmt, paired=True), arithmetic_for(fmt, a, b)
    a, b = library.floats(a, b)
    a, b = with_columns("a", a, fmt), with_columns("b", b, fmt)
    if a.shape != b.shape:
        if _is_single(b) and b.ndim <= a.ndim:
            b = library.xp.broadcast_to(b, a.shape)
        elif _is_single(a) and a.ndim <= b.ndim:
            a = library.xp.broadcast_to(a, b.shape)
        else:
            raise ValueError(
                f"a has shape {tuple(a.shape)} and b {tuple(b.shape)}, but paired boxes need equal "
                "shapes, or a single box on one side. For all pairs, use iou_matrix"
            )
    return library.paired(job, a, b, check)


def _is_single(boxes: Array) -> bool:
    return all(size == 1 for size in boxes.shape[:-1])


def iou_matrix(
    a: Array,
    b: Array,
    *,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
    check: bool | None = None,
) -> Array:
    """The measure of every box in `a` against every box in `b`.

    Shapes (..., N, 4) and (..., M, 4) give (..., N, M), and the leading axes broadcast. The
    options are those of `iou_paired`.

    >>> iou_matrix([[0, 0, 2, 2]], [[0, 0, 2, 2], [4, 0, 8, 2]], measure="giou")
    array([[ 1.  , -0.25]])
    """
    own: Library = on_numpy if type(a) is np.ndarray else library_of(a)
    if type(a) is type(b) and (values := own.small_matrix(a, b, fmt, measure)) is not None:
        return values
    job, library = job_for(measure, fmt), arithmetic_for(fmt, a, b)
    a, b = library.floats(a, b)
    a, b = with_columns("a", a, fmt), with_columns("b", b, fmt)
    if a.ndim != 2 or b.ndim != 2:
        a, b = _batched(library.xp, a, b)
    return library.matrix(job, a, b, check)


def _batched(xp: Any, a: Array, b: Array) -> tuple[Array, Array]:
    shapes = f"a has shape {tuple(a.shape)} and b {tuple(b.shape)}"
    if a.ndim < 2 or b.ndim < 2:
        raise ValueError(f"{shapes}, but a matrix needs (..., N, 4). For one box, pass [box]")
    if a.shape[:-2] == b.shape[:-2]:
        return a, b
    try:
        batch = tuple(xp.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    except (ValueError, RuntimeError):
        raise ValueError(f"{shapes}, and their leading axes do not broadcast") from None
    return xp.broadcast_to(a, (*batch, *a.shape[-2:])), xp.broadcast_to(b, (*batch, *b.shape[-2:]))


def is_hit(
    pred: Array,
    target: Array,
    iou_threshold: float = 0.5,
    *,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
    check: bool | None = None,
) -> Array:
    """Whether `iou_paired` is at or above the threshold, which is on the measure's own scale.

    >>> is_hit([[0, 0, 2, 2], [5, 5, 6, 6]], [0, 0, 2, 4], iou_threshold=0.5)
    array([ True, False])
    """
    threshold = threshold_for(job_for(measure, fmt, paired=True).variant.measure, iou_threshold)
    values = iou_paired(pred, target, fmt=fmt, measure=measure, check=check)
    if isinstance(values, np.generic):  # NumPy 1 would compare a lone float32 in float64.
        return values >= values.dtype.type(threshold)  # type: ignore[operator]
    return values >= threshold


def convert_boxes(boxes: Array, from_fmt: str, to_fmt: str, *, check: bool | None = None) -> Array:
    """The same boxes in another format, as a new array.

    A shape that the new format cannot hold becomes the smallest one around it that it can.

    >>> convert_boxes([10, 20, 4, 6], from_fmt="xywh", to_fmt="xyxy")
    array([10., 20., 14., 26.])
    """
    from_fmt, to_fmt = box_format(from_fmt, "from_fmt"), box_format(to_fmt, "to_fmt")
    library = arithmetic_for(from_fmt if from_fmt in ROTATED else to_fmt, boxes)
    boxes = with_columns("boxes", library.floats(boxes, boxes)[0], from_fmt)
    return library.convert(boxes, from_fmt, to_fmt, check)
