"""Box regression losses and their gradients."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ioukit._formulas.jobs import Job
from ioukit._ops.checks import with_columns
from ioukit._ops.libraries import arithmetic_for
from ioukit._ops.options import Measure, choice, loss_job, number

Array = Any


def iou_loss(
    pred: Array,
    target: Array,
    *,
    measure: str | Measure = "iou",
    fmt: str = "xyxy",
    form: str = "linear",
    focal_gamma: float = 0.0,
    weight: Array | None = None,
    reduction: str = "none",
    normalizer: Array | None = None,
    check: bool | None = None,
) -> Array:
    """The loss of each predicted box against its target.

    Identical boxes have loss 0 at any size. A prediction may be anything: a point, a line or an
    inverted box has a finite loss whose gradient opens it up.

    Args:
        pred: Boxes of shape (..., 4).
        target: Boxes of the same shape.
        measure: A name or a `Measure`.
        fmt: How the numbers describe a box. Gradients are in the same format.
        form: `linear` is 1 - measure. `log` is -ln of the measure rescaled to 0..1.
        focal_gamma: Multiplies each loss by IoU ** gamma, held constant in the gradient, as in
            Focal-EIoU (Zhang et al. 2021). Disjoint boxes then get no gradient.
        weight: A factor for each box, of shape (...). A row of weight 0 adds exactly 0, whatever
            it holds.
        reduction: `none`, `sum` or `mean`. The mean divides by the sum of the weights, or by
            the count without them, and is 0 when that is 0.
        normalizer: What the mean divides by instead.
        check: Whether an invalid `target` raises `ValueError`. By default it does on the host.

    >>> iou_loss([[0, 0, 2, 2], [0, 0, 4, 4]], [[0, 0, 4, 4], [0, 0, 4, 4]], measure="giou")
    array([0.75, 0.  ])
    """
    job = loss_job(measure, fmt, form, focal_gamma, weight is not None)
    return _loss(job, pred, target, weight, reduction, normalizer, False, check)[0]


def iou_loss_and_grad(
    pred: Array,
    target: Array,
    *,
    measure: str | Measure = "iou",
    fmt: str = "xyxy",
    form: str = "linear",
    focal_gamma: float = 0.0,
    weight: Array | None = None,
    reduction: str = "none",
    normalizer: Array | None = None,
    check: bool | None = None,
) -> tuple[Array, Array]:
    """`iou_loss`, and its exact gradient in `pred`, in one pass and without autograd.

    The gradient has the shape of `pred`. With `reduction="none"`, each row holds the gradient
    of that row's loss.

    >>> loss, grad = iou_loss_and_grad([1, 1, 3, 3], [0, 0, 4, 4])
    >>> float(loss), grad
    (0.75, array([ 0.125,  0.125, -0.125, -0.125]))
    """
    job = loss_job(measure, fmt, form, focal_gamma, weight is not None)
    return _loss(job, pred, target, weight, reduction, normalizer, True, check)


def _loss(
    job: Job,
    pred: Array,
    target: Array,
    weight: Array | None,
    reduction: str,
    normalizer: Array | None,
    with_gradient: bool,
    check: bool | None,
) -> tuple[Array, Array]:
    fmt = job.variant.fmt
    library = arithmetic_for(fmt, pred, target, weight)
    pred, target = library.floats(pred, target)
    pred = with_columns("pred", pred, fmt)
    if (
        pred.shape != target.shape
        and pred.shape != (target := with_columns("target", target, fmt)).shape
    ):
        raise ValueError(
            f"pred has shape {tuple(pred.shape)} and target {tuple(target.shape)}, "
            "but a loss needs equal shapes"
        )
    if weight is not None:
        weight = library.like(weight, pred)
        if weight.ndim == 0:
            weight = library.xp.broadcast_to(weight, pred.shape[:-1])
        elif weight.shape != pred.shape[:-1]:
            raise ValueError(
                f"weight has shape {tuple(weight.shape)}, but needs one number a box: "
                f"shape {tuple(pred.shape[:-1])}"
            )
    if normalizer is not None:
        plain = isinstance(normalizer, int | float | str | np.generic)
        normalizer = (
            number("normalizer", normalizer, 0) if plain else library.like(normalizer, pred)
        )
    divisor = _divisor(pred, weight, reduction, normalizer)
    return library.loss(job, pred, target, weight, divisor, with_gradient, check)


def _divisor(pred: Array, weight: Array | None, reduction: str, normalizer: Array | None) -> Array:
    if reduction != "mean":
        choice("reduction", reduction, ("none", "sum", "mean"))
        if normalizer is not None:
            raise ValueError(f"normalizer needs reduction='mean', not {reduction!r}")
        return None if reduction == "none" else 1
    if normalizer is None:
        return math.prod(pred.shape[:-1]) if weight is None else weight.sum()
    if isinstance(normalizer, float):
        return normalizer
    if math.prod(normalizer.shape) != 1:
        raise ValueError(f"normalizer must be one number, not shape {tuple(normalizer.shape)}")
    return normalizer.reshape(())
