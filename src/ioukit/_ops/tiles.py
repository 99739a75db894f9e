"""From detections in windows to detections in the whole image."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends import cpu
from ioukit._formulas.jobs import Job
from ioukit._ops import host
from ioukit._ops.libraries import on_numpy
from ioukit._ops.matching import find_pairs
from ioukit._ops.options import Measure, job_for, threshold_for
from ioukit._ops.suppression import Merged, merged, suppress

Array = Any
_EDGE = 0.01  # A box this close to its window's edge, as a share of the window, may be cut by it.
_FAR = 0.1


def merge_tiles(
    boxes: Array,
    scores: Array,
    windows: Array,
    iou_threshold: float = 0.5,
    *,
    groups: Array | None = None,
    fmt: str = "xyxy",
    measure: str | Measure = "iou",
) -> Merged:
    """Turn detections in window coordinates into one detection an object in image coordinates.

    Duplicates within a window are dropped as by `nms`. Boxes from two windows are one object if
    their measure reaches `iou_threshold` in the part of the image that both windows see. That
    joins the pieces of an object cut by a seam, and keeps a small object inside a large one.
    An object gets its best score, and the best box that saw all of it, or else the pieces' hull.

    Args:
        boxes: Shape (N, 4), each measured from the top left of its own window.
        scores: Shape (N,).
        windows: Shape (N, 4): each box's window as xyxy in the image.
        groups: A label for each box. Only boxes of one group are merged.

    >>> windows = [[0, 0, 640, 640], [540, 0, 1180, 640]]
    >>> merge_tiles([[300, 100, 640, 200], [0, 100, 360, 200]], [0.8, 0.9], windows)
    Merged(boxes=array([[300., 100., 900., 200.]]), scores=array([0.9]), groups=None)
    """
    job = job_for(measure, fmt)
    threshold = threshold_for(job.variant.measure, iou_threshold)
    (given,), (frames,) = host.box_sets(fmt, boxes=boxes), host.box_sets("xyxy", windows=windows)
    if len(frames) != len(given):
        raise ValueError(
            f"there are {len(given)} boxes and {len(frames)} windows: pass each box's own, as "
            "windows[tile_of_box]"
        )
    ranks, codes = host.score_column(scores, len(given)), host.group_codes(groups, len(given))
    if not len(given):
        return merged(given, ranks, groups, np.empty(0, int), boxes, scores)
    frames, local = (
        frames.astype(np.float64),
        on_numpy.convert(given.astype(np.float64), fmt, "xyxy", False),
    )
    _check_frame(local, frames)
    tile, codes = _numbered(frames), np.zeros(len(given), np.int32) if codes is None else codes
    keep = suppress(
        job, given, ranks, tile * (int(codes.max()) + 1) + codes, threshold, -np.inf, None, False
    )
    frames, placed = frames[keep], local[keep] + np.tile(frames[keep, :2], 2)
    leader = _objects(job_for(measure, "xyxy"), placed, frames, tile[keep], codes[keep], threshold)
    first, whole = _outlines(placed, frames, leader)
    whole = on_numpy.convert(whole, "xyxy", fmt, False).astype(given.dtype)
    return merged(whole, ranks[keep[first]], groups, keep[first], boxes, scores)


def _numbered(frames: Array) -> Array:
    """A number for each distinct window. Equal ones usually come in runs."""
    starts = np.r_[True, (frames[1:] != frames[:-1]).any(axis=1)]
    return np.unique(frames[starts], axis=0, return_inverse=True)[1].ravel()[starts.cumsum() - 1]


def _check_frame(local: Array, frames: Array) -> None:
    size, centre = frames[:, 2:] - frames[:, :2], (local[:, :2] + local[:, 2:]) / 2
    outside = (abs(centre - size / 2) > (0.5 + _FAR) * size).any(axis=1)
    if outside.any():
        row = int(outside.argmax())
        raise ValueError(
            f"row {row} of boxes has its centre at {centre[row].tolist()}, far outside its window "
            f"of {size[row, 0]:g} x {size[row, 1]:g}. "
            "Boxes must be in window coordinates, measured from the window's top left, not in "
            "image coordinates"
        )


def _margins(frames: Array) -> Array:
    return _EDGE * (frames[:, 2:] - frames[:, :2])


def _shared_views(boxes: Array, frames: Array, i: Array, j: Array) -> list[Array]:
    """Both boxes of each pair, cut down to what both windows see."""
    low, high = np.maximum(frames[i, :2], frames[j, :2]), np.minimum(frames[i, 2:], frames[j, 2:])
    margin, views = np.minimum(_margins(frames)[i], _margins(frames)[j]), []
    for box in (boxes[i], boxes[j]):
        # Where windows only abut, a box that reaches the seam counts as crossing it.
        crosses = (
            (abs(high - low) <= margin)
            & (box[:, :2] <= high + margin)
            & (box[:, 2:] >= low - margin)
        )
        start, end = (
            np.clip(edge, low, np.maximum(high, low)) for edge in (box[:, :2], box[:, 2:])
        )
        views.append(
            np.hstack(
                [np.where(crosses, low - margin, start), np.where(crosses, low + margin, end)]
            )
        )
    return views


def _objects(
    job: Job, boxes: Array, frames: Array, tile: Array, groups: Array, threshold: float
) -> Array:
    """For boxes by falling score, the first box of each one's object."""
    padded = boxes + np.hstack([-_margins(frames), _margins(frames)])
    i, j, _ = find_pairs(job_for("iou", "xyxy"), padded, padded, 1e-300, groups)
    across = (i < j) & (tile[i] != tile[j])
    i, j = i[across], j[across]
    views = _shared_views(boxes, frames, i, j)
    values = on_numpy.paired(job, views[1], views[0], False)
    seen = np.logical_and(*((view[:, 2:] > view[:, :2]).all(axis=1) for view in views))
    links = np.flatnonzero((values >= threshold) & seen)
    links = links[np.argsort(-values[links], kind="stable")]
    return cpu.linking.leaders(i[links], j[links], tile.astype(np.int64))


def _outlines(boxes: Array, frames: Array, leader: Array) -> tuple[Array, Array]:
    """Each object's first box and its outline."""
    hull = boxes.copy()
    np.minimum.at(hull[:, :2], leader, boxes[:, :2])
    np.maximum.at(hull[:, 2:], leader, boxes[:, 2:])
    view = np.minimum(frames[:, :2], boxes[:, :2]), np.maximum(frames[:, 2:], boxes[:, 2:])
    sees_all = np.flatnonzero(
        ((hull[leader, :2] >= view[0]) & (hull[leader, 2:] <= view[1])).all(axis=1)
    )
    seen, best = np.unique(leader[sees_all], return_index=True)
    hull[seen] = boxes[sees_all[best]]
    first = np.flatnonzero(leader == np.arange(len(leader)))
    return first, hull[first]
