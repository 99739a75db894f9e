"""Overlap matrices."""

import cython_bbox
import fastbbox
import inputs
import numpy as np
import powerboxes
import supervision
import torch
from harness import Case, Peer
from torchvision import ops

import ioukit as ik

TORCHVISION = {
    "iou": ops.box_iou,
    "giou": ops.generalized_box_iou,
    "diou": ops.distance_box_iou,
    "ciou": ops.complete_box_iou,
}
FASTBBOX = {
    "iou": fastbbox.bbox_overlaps,
    "giou": fastbbox.generalized_iou,
    "diou": fastbbox.distance_iou,
    "ciou": fastbbox.complete_iou,
    "eiou": fastbbox.efficient_iou,
}


def matrix_peers(a, b, measure):
    tensors = torch.from_numpy(a), torch.from_numpy(b)
    single = a.astype("float32"), b.astype("float32")
    peers = {"fastbbox": lambda: FASTBBOX[measure](*single)}
    if measure in TORCHVISION:
        peers["torchvision"] = lambda: TORCHVISION[measure](*tensors)
    for name in (f"{measure}_distance", f"parallel_{measure}_distance"):
        if function := getattr(powerboxes, name, None):
            label = "powerboxes, parallel" if "parallel" in name else "powerboxes"
            peers[label] = Peer(
                lambda function=function: function(a, b), lambda distance: 1 - distance
            )
    if measure == "iou":
        inclusive = [boxes.astype("float64") - [0, 0, 1, 1] for boxes in (a, b)]
        peers["cython_bbox"] = lambda: cython_bbox.bbox_overlaps(*inclusive)
        peers["supervision"] = lambda: supervision.box_iou_batch(a, b)
    return peers


def matrix_case(
    rows, columns, measure="iou", target=None, convert=None, dtype="float32", **targets
):
    a, b = inputs.boxes(rows, 1, dtype=dtype), inputs.boxes(columns, 2, dtype=dtype)
    x, y = (convert(a), convert(b)) if convert else (a, b)
    kind = type(x).__module__.partition(".")[0].replace("jaxlib", "jax")
    name = (
        f"{measure} matrix {rows:,} x {columns:,}, "
        f"{kind}{'' if dtype == 'float32' else ', ' + dtype}"
    )
    return Case(
        name,
        lambda: ik.iou_matrix(x, y, measure=measure),
        matrix_peers(a, b, measure),
        target,
        targets,
    )


def matrix_cases(convert=None):
    yield matrix_case(10, 10, "iou", 0.25, convert, torchvision=10)
    yield matrix_case(100, 100, "iou", 2, convert)
    yield matrix_case(8400, 50, "iou", 8, convert)
    for measure in FASTBBOX:
        yield matrix_case(1000, 1000, measure, 12, convert)
    case = matrix_case(5000, 5000, "iou", None, convert)
    yield case
    fill = {"np.full": lambda: np.full((5000, 5000), 0.5, "float32")}
    yield Case("the same, against filling the result", case.ours, fill, 1 / 1.3, tolerance=None)


def cases():
    yield from matrix_cases()
    yield from matrix_cases(torch.from_numpy)
