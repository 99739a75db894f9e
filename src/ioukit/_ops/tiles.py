"""From detections in windows to detections in the whole image."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends import cpu
from ioukit._formulas.boxes import ROTATED
from ioukit._formulas.jobs import Job
from ioukit._ops import host
from ioukit._ops.host import quad_areas
from ioukit._ops.libraries import on_numpy
from ioukit._ops.matching import find_pairs
from ioukit._ops.options import Measure, job_for, threshold_for
from ioukit._ops.suppression import Merged, merged, suppress

Array = Any
_EDGE = 0.01  # A box this close to its window's edge, as a share of the window, may be cut by it.
_FAR = 0.1
_IOU, _TURNED = job_for("iou", "xyxy"), "cxcywh_rad_cw"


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
    i, j = _neighbours(placed, frames, tile[keep], codes[keep])
    if fmt in ROTATED:
        shapes = given[keep].astype(np.float64)
        shapes[:, : 8 if fmt == "quad" else 2] += np.tile(frames[:, :2], 4 if fmt == "quad" else 1)
        values = _rotated_agreement(job, shapes, placed, frames, i, j)
    else:
        values = _agreement(job_for(measure, "xyxy"), placed, frames, i, j)
    links = np.flatnonzero(values >= threshold)
    links = links[np.argsort(-values[links], kind="stable")]
    leader = cpu.linking.leaders(i[links], j[links], tile[keep].astype(np.int64))
    first, hulls = np.flatnonzero(leader == np.arange(len(leader))), _hulls(placed, leader)
    if fmt in ROTATED:
        whole = on_numpy.convert(_turned_hulls(shapes, fmt, leader), _TURNED, fmt, False)
    else:
        shapes, whole = (
            on_numpy.convert(placed, "xyxy", fmt, False),
            on_numpy.convert(hulls, "xyxy", fmt, False),
        )
    witnesses = _witnesses(placed, frames, leader, hulls[leader])
    whole[leader[witnesses]] = shapes[witnesses]
    whole = whole[first].astype(given.dtype)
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


def _in_both(frames: Array, i: Array, j: Array) -> tuple[Array, Array, Array]:
    """The low and high corner of what both windows of each pair see, and the smaller margin."""
    low, high = np.maximum(frames[i, :2], frames[j, :2]), np.minimum(frames[i, 2:], frames[j, 2:])
    margins = _margins(frames)
    return low, high, np.minimum(margins[i], margins[j])


def _shared_views(boxes: Array, frames: Array, i: Array, j: Array) -> list[Array]:
    """Both boxes of each pair, cut down to what both windows see."""
    low, high, margin = _in_both(frames, i, j)
    views = []
    for box in (boxes[i], boxes[j]):
        # Where windows only abut, a box that reaches the seam counts as crossing it.
        gap = np.minimum(margin, (box[:, 2:] - box[:, :2]) / 4)
        crosses = (
            (abs(high - low) <= margin) & (box[:, :2] <= high + gap) & (box[:, 2:] >= low - gap)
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


def _neighbours(boxes: Array, frames: Array, tile: Array, groups: Array) -> tuple[Array, Array]:
    """The pairs from different windows that nearly touch."""
    padded = boxes + np.hstack([-_margins(frames), _margins(frames)])
    i, j, _ = find_pairs(_IOU, padded, padded, 1e-300, groups)
    across = (i < j) & (tile[i] != tile[j])
    return i[across], j[across]


def _agreement(job: Job, boxes: Array, frames: Array, i: Array, j: Array) -> Array:
    views = _shared_views(boxes, frames, i, j)
    seen = np.logical_and(*((view[:, 2:] > view[:, :2]).all(axis=1) for view in views))
    return np.where(seen, on_numpy.paired(job, views[1], views[0], False), -np.inf)


def _rotated_agreement(
    job: Job, shapes: Array, around: Array, frames: Array, i: Array, j: Array
) -> Array:
    """The measure of the whole shapes or, if higher, their IoU in what both windows see."""
    quads = on_numpy.convert(shapes, job.variant.fmt, "quad", False)
    low, high, margin = _in_both(frames, i, j)
    view = on_numpy.convert(np.hstack([low, high]), "xyxy", "quad", False)
    inside = job_for("iof", "quad")
    first, second = (on_numpy.paired(inside, view, quads[k], False) for k in (i, j))
    with np.errstate(all="ignore"):
        both = (
            on_numpy.paired(inside, quads[i], quads[j], False)
            * quad_areas(quads[i])
            / quad_areas(view)
        )
        both = np.minimum(both, np.minimum(first, second))
        in_view = np.where(both > 0, both / (first + second - both), -np.inf)
    abutting = (high - low <= margin).any(axis=1)
    in_view = np.where(abutting, _agreement(_IOU, around, frames, i, j), in_view)
    return np.maximum(in_view, on_numpy.paired(job, shapes[j], shapes[i], False))


def _hulls(boxes: Array, leader: Array) -> Array:
    """In each leader's row, the box around its object's boxes."""
    hull = boxes.copy()
    np.minimum.at(hull[:, :2], leader, boxes[:, :2])
    np.maximum.at(hull[:, 2:], leader, boxes[:, 2:])
    return hull


def _turned_hulls(shapes: Array, fmt: str, leader: Array) -> Array:
    """The same, turned like the object's largest piece."""
    quads, angle = on_numpy.convert(shapes, fmt, "quad", False), np.zeros(len(shapes))
    by_size = np.argsort(-quad_areas(quads), kind="stable")
    objects, largest = np.unique(leader[by_size], return_index=True)
    angle[objects] = on_numpy.convert(shapes[by_size[largest]], fmt, _TURNED, False)[:, 4]
    level = (quads.view(complex) * np.exp(-1j * angle[leader, None])).view(float)
    hull = on_numpy.convert(
        _hulls(on_numpy.convert(level, "quad", "xyxy", False), leader), "xyxy", "cxcywh", False
    )
    centre = (hull[:, 0] + 1j * hull[:, 1]) * np.exp(1j * angle)
    return np.c_[centre.real, centre.imag, hull[:, 2:], angle]


def _witnesses(boxes: Array, frames: Array, leader: Array, hull: Array) -> Array:
    """For each object that some window saw whole, the best such box. `hull` is by box."""
    view = np.minimum(frames[:, :2], boxes[:, :2]), np.maximum(frames[:, 2:], boxes[:, 2:])
    sees_all = np.flatnonzero(((hull[:, :2] >= view[0]) & (hull[:, 2:] <= view[1])).all(axis=1))
    return sees_all[np.unique(leader[sees_all], return_index=True)[1]]
