"""NMS and its relatives, sparse overlap and matching."""

import os
from pathlib import Path

import cv2
import cython_bbox
import ensemble_boxes
import inputs
import lsnms
import numpy as np
import powerboxes
import shapely
import torch
from harness import Case, Peer
from scipy.optimize import linear_sum_assignment
from torchvision import ops

import ioukit as ik


def nms_case(count, target, extent=640, groups=None, convert=np.asarray, per_object=10, scene=None):
    boxes, scores = scene or inputs.candidates(count, extent, per_object)
    wide, tensors = (
        (boxes.astype("float64"), scores.astype("float64")),
        [*map(torch.from_numpy, (boxes, scores))],
    )
    sized = ik.convert_boxes(wide[0], "xyxy", "xywh")
    labels = np.random.default_rng(0).integers(groups, size=count) if groups else None
    peers = {"lsnms": lambda: lsnms.nms(*wide, 0.5, 0.0, labels)}
    if groups:
        peers["torchvision"] = lambda: ops.batched_nms(*tensors, torch.from_numpy(labels), 0.5)
        peers["OpenCV"] = lambda: cv2.dnn.NMSBoxesBatched(
            sized, scores, labels.astype("int32"), 0, 0.5
        )
    else:
        peers["powerboxes, rtree"] = lambda: powerboxes.rtree_nms(*wide, 0.5, 0.0)
        if count <= 30_000:
            peers["powerboxes"] = lambda: powerboxes.nms(boxes, wide[1], 0.5, 0.0)
            peers["torchvision"] = lambda: ops.nms(*tensors, 0.5)
            peers["OpenCV"] = lambda: cv2.dnn.NMSBoxes(sized, scores, 0, 0.5)
    given, options = (
        (convert(boxes), convert(scores)),
        {"groups": convert(labels)} if groups else {},
    )
    notes = f"{f', {groups} groups' if groups else ''}{', unclustered' * (per_object == 1)}"
    name = f"NMS, {count:,} boxes in {extent:,} px{notes}, {type(given[0]).__module__}"
    # Peers that work in float64 decide the odd pair on the threshold the other way.
    counted = {peer: Peer(call, len) for peer, call in peers.items()}
    return Case(
        name,
        lambda: ik.nms(*given, **options),
        counted,
        target,
        tolerance=count // 10_000,
        answer=len,
    )


def sparse_case(count, target=None):
    a = inputs.boxes(count, 1, 60 * count**0.5, (8, 64), "float64")
    b = inputs.near(a)[np.random.default_rng(0).permutation(count)]

    def tree():
        i, j = shapely.STRtree(shapely.box(*b.T)).query(shapely.box(*a.T))
        p, q = a[i], b[j]
        inter = (np.minimum(p[:, 2:], q[:, 2:]) - np.maximum(p[:, :2], q[:, :2])).prod(1)
        iou = inter / ((p[:, 2:] - p[:, :2]).prod(1) + (q[:, 2:] - q[:, :2]).prod(1) - inter)
        return i[iou >= 0.5], j[iou >= 0.5], iou[iou >= 0.5]

    peers = {"shapely and NumPy": Peer(tree, lambda pairs: pairs[2].sum())}
    return Case(
        f"iou_sparse, {count:,} x {count:,}",
        lambda: ik.iou_sparse(a, b),
        peers,
        target,
        answer=lambda pairs: pairs.values.sum(),
    )


def match_case(name, frames, threshold, target):
    inclusive = [[boxes - [0, 0, 1, 1] for boxes in frame] for frame in frames]

    def assign(a, b):
        values = cython_bbox.bbox_overlaps(a, b)
        values[values < threshold] = 0
        rows, cols = linear_sum_assignment(values, maximize=True)
        hit = (matched := values[rows, cols]) > 0
        return rows[hit], cols[hit], matched[hit]

    def total(results):
        return sum(result[2].sum() for result in results)

    peers = {"cython_bbox and SciPy": Peer(lambda: [assign(*frame) for frame in inclusive], total)}
    return Case(
        f"match, {name}",
        lambda: [ik.match(a, b, threshold) for a, b in frames],
        peers,
        target,
        answer=total,
    )


def tracking_frames(folder):
    for sequence in sorted(folder.glob("TUD-*")):
        tables = [np.loadtxt(sequence / name, delimiter=",") for name in ("det.txt", "gt.txt")]
        for frame in np.unique(tables[1][:, 0]):
            yield [
                ik.convert_boxes(table[table[:, 0] == frame, 2:6], "xywh", "xyxy")
                for table in tables
            ]


def ensemble_cases(count, groups, target=None):
    boxes, scores = inputs.candidates(count)
    boxes, labels = (boxes + 30) / 900, np.random.default_rng(0).integers(groups, size=count)
    lists, sources = (
        [np.split(column, 3) for column in (boxes, scores, labels)],
        np.arange(count) // (count // 3),
    )
    label = f"{count:,} boxes{f', {groups} groups' * (groups > 1)}"
    soft = Peer(
        lambda: ensemble_boxes.soft_nms([boxes], [scores], [labels], 2, 0.5, 0.5, 0.001),
        lambda out: len(out[0]),
    )
    yield Case(
        f"soft_nms, {label}",
        lambda: ik.soft_nms(boxes, scores, groups=labels),
        {"ensemble-boxes": soft},
        target,
        tolerance=count / 100,
        answer=lambda out: len(out[0]),
    )
    fuse = Peer(lambda: ensemble_boxes.weighted_boxes_fusion(*lists), lambda out: out[1])
    yield Case(
        f"fuse_boxes, {label}",
        lambda: ik.fuse_boxes(boxes, scores, groups=labels, sources=sources),
        {"ensemble-boxes": fuse},
        target,
        answer=lambda out: out.scores,
    )


def cases():
    for convert in (np.asarray, torch.from_numpy):
        yield nms_case(300, 1, convert=convert)
        yield nms_case(3000, 5, convert=convert)
    yield nms_case(30_000, 15)
    yield nms_case(100_000, 5, 20_000)
    yield nms_case(3000, 5, groups=80)
    yield nms_case(30_000, 15, groups=80)
    yield nms_case(1000, None, per_object=1)
    yield nms_case(30_000, None, per_object=1)
    yield nms_case(100_000, None, 20_000, per_object=1)
    yield sparse_case(1000)
    yield sparse_case(1_000_000, 5)
    if data := os.environ.get("IOUKIT_TEST_DATA"):
        yield match_case(
            "250 real tracking frames", list(tracking_frames(Path(data) / "mot15")), 0.5, 1
        )
    for count, extent, target in ((150, 1920, None), (2000, 1920, 5), (2000, 640, 5)):
        a = inputs.boxes(count, 1, extent, (16, 160), "float64")
        yield match_case(
            f"{count:,} boxes in {extent:,} px", [(a, inputs.near(a)[::-1].copy())], 0.3, target
        )
    yield from ensemble_cases(3000, 1, 10)
    yield from ensemble_cases(3000, 80)
