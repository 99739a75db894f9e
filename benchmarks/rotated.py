"""Rotated boxes and quadrilaterals."""

import os
import tempfile
import zipfile
from pathlib import Path

import cv2
import fastbbox
import inputs
import numpy as np
import powerboxes
import shapely
import torch
from harness import Case, Peer
from torchvision import ops

import ioukit as ik

FMT = "cxcywh_deg_cw"


def matrix_case(count, extent, scene, target=3):
    a, b = (
        inputs.turned(inputs.boxes(count, seed, extent, (16, 120), "float64"), seed)
        for seed in (1, 2)
    )
    anticlockwise = [torch.from_numpy(boxes * [1, 1, 1, 1, -1]).float() for boxes in (a, b)]
    radians = [(boxes * [1, 1, 1, 1, np.pi / 180]).astype("float32") for boxes in (a, b)]
    peers = {
        "powerboxes": Peer(
            lambda: powerboxes.rotated_iou_distance(a, b), lambda distance: 1 - distance
        ),
        "powerboxes, parallel": Peer(
            lambda: powerboxes.parallel_rotated_iou_distance(a, b), lambda distance: 1 - distance
        ),
        "torchvision": lambda: ops.box_iou(*anticlockwise, fmt="cxcywhr"),
        "fastbbox": lambda: fastbbox.bbox_overlaps_obb(*radians),
    }
    return Case(
        f"rotated matrix {count:,} x {count:,}, {scene}",
        lambda: ik.iou_matrix(a, b, fmt=FMT),
        peers,
        target,
        tolerance=0.01,
    )


def rectangle_peers(sets):
    cv_sets = [
        ([((x, y), (w, h), turn) for x, y, w, h, turn in boxes.tolist()], scores.tolist())
        for boxes, scores in sets
    ]
    calls = {
        "powerboxes": lambda: [powerboxes.rotated_nms(*own, 0.3, 0.0) for own in sets],
        "powerboxes, rtree": lambda: [powerboxes.rtree_rotated_nms(*own, 0.3, 0.0) for own in sets],
        "OpenCV": lambda: [cv2.dnn.NMSBoxesRotated(*own, 0, 0.3) for own in cv_sets],
    }
    return {name: Peer(call, lambda kept: sum(map(len, kept))) for name, call in calls.items()}


def nms_case(count, extent):
    corners, scores = inputs.candidates(count, extent)
    boxes, scores = inputs.turned(corners.astype("float64")), scores.astype("float64")
    peers = rectangle_peers([(boxes, scores)])
    if count > 10_000:
        del peers["OpenCV"]
    return Case(
        f"rotated NMS, {count:,} boxes in {extent:,} px",
        lambda: ik.nms(boxes, scores, 0.3, fmt=FMT),
        peers,
        3,
        tolerance=count / 200,
        answer=len,
    )


def with_shapely(quads, scores, groups):
    polygons = shapely.polygons(quads.reshape(-1, 4, 2))
    kept = 0
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        own = polygons[rows[np.argsort(-scores[rows], kind="stable")]]
        i, j = shapely.STRtree(own).query(own)
        i, j = i[i < j], j[i < j]
        common = shapely.area(shapely.intersection(own[i], own[j]))
        close, alive = (
            common > 0.3 * (shapely.area(own[i]) + shapely.area(own[j]) - common),
            np.ones(len(own), bool),
        )
        for first, second in zip(i[close], j[close], strict=True):
            alive[second] &= not alive[first]
        kept += alive.sum()
    return kept


def real_case(archive):
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive) as files:
        files.extractall(folder)
        found = ik.read_detections(folder)
    quads, scores, groups = (
        found.boxes,
        found.scores,
        np.unique(found.image_ids, return_inverse=True)[1],
    )
    # The fast peers take only rectangles, so they get the smallest ones around the shapes.
    boxes = ik.convert_boxes(quads, "quad", FMT)
    peers = rectangle_peers(
        [(boxes[groups == group], scores[groups == group]) for group in np.unique(groups)]
    )
    del peers["OpenCV"]
    peers["shapely"] = lambda: with_shapely(quads, scores, groups)
    name = f"NMS by image, {len(quads):,} real quadrilaterals"
    return Case(
        name,
        lambda: ik.nms(quads, scores, 0.3, groups=groups, fmt="quad"),
        peers,
        3,
        tolerance=len(quads) / 100,
        answer=len,
    )


def cases():
    yield matrix_case(1000, 4000, "sparse")
    yield matrix_case(1000, 640, "street scene")
    yield matrix_case(1000, 150, "crowded")
    yield matrix_case(30, 640, "street scene", None)
    for scene in ((300, 640), (3000, 640), (50_000, 8000)):
        yield nms_case(*scene)
    if data := os.environ.get("IOUKIT_TEST_DATA"):
        yield real_case(Path(data) / "dota-val" / "results_b_all_458_images.zip")
