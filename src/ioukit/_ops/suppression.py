"""From a model's candidate boxes to final detections."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends import cpu
from ioukit._formulas.boxes import ROTATED
from ioukit._formulas.jobs import Job
from ioukit._ops import host
from ioukit._ops.libraries import library_of, to_numpy
from ioukit._ops.options import Measure, choice, job_for, number, positive, threshold_for

Array = Any


def nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float = 0.5,
    *,
    groups: Array | None = None,
    score_threshold: float | None = None,
    max_keep: int | None = None,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
) -> Array:
    """Non-maximum suppression: the rows to keep, by falling score. Ties go to the lower row.

    Args:
        boxes: Shape (N, 4). CUDA tensors stay on their device.
        scores: Shape (N,).
        iou_threshold: A box is dropped if its measure against a kept box is above this.
        groups: A label for each box. Boxes of different groups never drop each other.
        score_threshold: Boxes that score below this are dropped first.
        max_keep: Stop after this many, over all groups.
        fmt: How the numbers describe a box.
        measure: `diou` gives DIoU-NMS. The kept box is the target, so `iof` drops a box that
            lies mostly inside a better one.

    >>> nms([[0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10]], [0.8, 0.9, 0.5])
    array([1, 2])
    """
    job = job_for(measure, fmt)
    threshold = threshold_for(job.variant.measure, iou_threshold)
    floor = -math.inf if score_threshold is None else number("score_threshold", score_threshold)
    return suppress(job, boxes, scores, groups, threshold, floor, max_keep, check=True)


def suppress(
    job: Job,
    boxes: Array,
    scores: Array,
    groups: Array | None,
    threshold: float,
    floor: float,
    max_keep: int | None,
    check: bool,
) -> Array:
    library, models = library_of(boxes, scores), (boxes, scores)
    keep = library.nms(job, boxes, scores, groups, threshold, floor, max_keep, check)
    if keep is not None:
        return keep
    (rows,) = host.box_sets(job.variant.fmt, check, boxes=boxes)
    if not check:  # torchvision ranks NaN first.
        scores = np.nan_to_num(to_numpy(scores), nan=np.inf, posinf=np.inf, neginf=-np.inf)
    order = _ranked(host.score_column(scores, len(rows)), floor)
    most, codes = host.most_kept(max_keep, len(rows)), host.group_codes(groups, len(rows))
    keep = (
        cpu.suppression.nms(
            job, host.for_kernels(rows, job.variant.fmt), order, codes, threshold, most
        )
        if most
        else np.empty(0, np.int64)
    )
    return library.from_numpy(keep, *models)


def _ranked(scores: Array, floor: float) -> Array:
    if floor == -math.inf:
        return cpu.order.by_falling_score(np.ascontiguousarray(scores, np.float64))
    passing = np.flatnonzero(scores >= scores.dtype.type(floor)).astype(np.int32)
    return passing.take(cpu.order.by_falling_score(scores.take(passing).astype(np.float64)))


def soft_nms(
    boxes: Array,
    scores: Array,
    *,
    method: str = "gaussian",
    sigma: float = 0.5,
    iou_threshold: float = 0.3,
    groups: Array | None = None,
    score_threshold: float = 0.001,
    max_keep: int | None = None,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
) -> tuple[Array, Array]:
    """Soft-NMS (Bodla et al. 2017): the rows to keep and their lowered scores, best first.

    Each kept box multiplies the scores of the rest by exp(-overlap² / sigma) with the `gaussian`
    method, or by 1 - overlap where that is above `iou_threshold` with `linear`. A measure below 0
    counts as no overlap. A box is dropped once it scores below `score_threshold`. The other
    arguments are those of `nms`.

    >>> soft_nms([[0, 0, 10, 10], [0, 0, 10, 5]], [0.9, 0.8], method="linear")
    (array([0, 1]), array([0.9, 0.4]))
    """
    job, library = job_for(measure, fmt), library_of(boxes, scores)
    job = job._replace(
        variant=job.variant._replace(
            form=f"{choice('method', method, ('gaussian', 'linear'))} decay"
        )
    )
    (rows,) = host.box_sets(fmt, boxes=boxes)
    if method == "gaussian":
        strength = positive("sigma", sigma)
    else:
        strength = threshold_for(job.variant.measure, iou_threshold)
    given = host.score_column(scores, len(rows), 0)
    floor = float(given.dtype.type(number("score_threshold", score_threshold)))
    order, codes = _ranked(given, floor), host.group_codes(groups, len(rows))
    most, keep, lowered = host.most_kept(max_keep, len(order)), np.empty(0, np.int64), given[:0]
    if most:
        keep, lowered = cpu.decay.soft_nms(
            job,
            host.for_kernels(rows, fmt),
            given.astype(np.float64),
            order,
            codes,
            strength,
            floor,
            most,
        )
    return library.from_numpy(keep, boxes, scores), library.from_numpy(
        lowered.astype(given.dtype), boxes, scores
    )


class Merged(NamedTuple):
    """Boxes made from several, by falling score. `groups` is None if none were given."""

    boxes: Array
    scores: Array
    groups: Array | None


def merged(
    boxes: Array, scores: Array, groups: Array | None, leaders: Array, *models: Array
) -> Merged:
    """Host results by falling score, in the caller's library. `leaders` are rows of the input."""
    order, library = np.lexsort((leaders, -scores)), library_of(*models)
    labels = None if groups is None else to_numpy(groups)[leaders[order]]
    if labels is not None and labels.dtype.kind in "iubf":
        labels = library.from_numpy(labels, *models)
    return Merged(
        library.from_numpy(boxes[order], *models),
        library.from_numpy(scores[order], *models),
        labels,
    )


def _model_weights(sources: Array | None, weights: Array | None, count: int) -> tuple[Array, Array]:
    """Each box's model, and each model's weight."""
    if weights is None:
        codes = host.group_codes(sources, count, "sources")
        codes = (
            np.zeros(count, np.int32) if codes is None else np.unique(codes, return_inverse=True)[1]
        )
        return codes, np.ones(codes.max(initial=0) + 1)
    if sources is None:
        raise ValueError(
            "weights has one entry a model, so sources must say which model made each box"
        )
    weights = to_numpy(weights).astype(np.float64)
    if weights.ndim != 1 or not (np.isfinite(weights).all() and (weights > 0).all()):
        raise ValueError(f"weights must be one positive number a model, not {weights}")
    sources = host.per_box("sources", to_numpy(sources), count)
    if count and (
        sources.dtype.kind not in "iu" or sources.min() < 0 or sources.max() >= len(weights)
    ):
        raise ValueError(
            f"with {len(weights)} weights, sources must be whole numbers from 0 to "
            f"{len(weights) - 1}"
        )
    return sources.astype(np.intp), weights


def fuse_boxes(
    boxes: Array,
    scores: Array,
    iou_threshold: float = 0.55,
    *,
    groups: Array | None = None,
    sources: Array | None = None,
    weights: Array | None = None,
    score_threshold: float = 0.0,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
) -> Merged:
    """Weighted boxes fusion (Solovyev et al. 2021): averages duplicates where NMS drops them.

    From the best down, a box joins the fused box that it overlaps most, if by more than
    `iou_threshold`. A fused score is its boxes' mean, lowered if there are fewer boxes than models.

    Args:
        sources: Which model made each box. By default one model made them all.
        weights: A weight for each model, which `sources` then numbers from 0. Give it also if
            some model may have no boxes, so that the model still counts.

    >>> fuse_boxes([[0, 0, 10, 10], [2, 0, 12, 10]], [0.75, 0.25], sources=[0, 1])
    Merged(boxes=array([[ 0.5,  0. , 10.5, 10. ]]), scores=array([0.5]), groups=None)
    """
    job = job_for(measure, fmt)
    threshold = threshold_for(job.variant.measure, iou_threshold)
    if fmt in ROTATED:
        raise ValueError(f"fuse_boxes cannot average rotated boxes ({fmt}): use nms or soft_nms")
    (rows,) = host.box_sets(fmt, boxes=boxes)
    given, codes = host.score_column(scores, len(rows), 0), host.group_codes(groups, len(rows))
    model, weights = _model_weights(sources, weights, len(rows))
    strength = given * weights[model]
    order = _ranked(
        np.where(
            given >= given.dtype.type(number("score_threshold", score_threshold)), strength, -1
        ),
        0,
    )
    if not len(order):
        return merged(rows[:0], given[:0], groups, order, boxes, scores)
    codes = np.zeros(len(order), np.int32) if codes is None else codes[order]
    cluster, means = cpu.fusion.clusters(
        job, rows[order].astype(np.float64), strength[order], codes, threshold
    )
    members = np.bincount(cluster)
    first = np.flatnonzero(members)
    mean = np.bincount(cluster, strength[order])[first] / members[first]
    fused = mean * np.minimum(members[first], len(weights)) / weights.sum()
    return merged(
        means[first].astype(rows.dtype),
        fused.astype(given.dtype),
        groups,
        order[first],
        boxes,
        scores,
    )
