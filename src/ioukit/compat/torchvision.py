"""The box functions of `torchvision.ops`. Boxes are not checked, and `eps` is ignored."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from ioukit._ops.loss import iou_loss
from ioukit._ops.options import choice, job_for
from ioukit._ops.overlap import convert_boxes, iou_matrix
from ioukit._ops.suppression import suppress

_UPRIGHT = ("xyxy", "xywh", "cxcywh")
_FORMATS = {name: name for name in _UPRIGHT} | {
    "cxcywhr": "cxcywh_deg_ccw",
    "xywhr": "cxcywh_deg_ccw",
    "xyxyxyxy": "quad",
}


def _float_result(values: Tensor, *inputs: Tensor) -> Tensor:
    """Integer boxes are computed in float64, but torchvision returns float32 for them."""
    if values.dtype == torch.float64 and all(x.dtype != torch.float64 for x in inputs):
        return values.float()
    return values


def _matrix(boxes1: Tensor, boxes2: Tensor, measure: str, fmt: str = "xyxy") -> Tensor:
    return _float_result(
        iou_matrix(boxes1, boxes2, measure=measure, fmt=fmt, check=False), boxes1, boxes2
    )


def _loss(boxes1: Tensor, boxes2: Tensor, measure: str, reduction: str) -> Tensor:
    if boxes1.shape != boxes2.shape:
        boxes1, boxes2 = torch.broadcast_tensors(boxes1, boxes2)
    return _float_result(
        iou_loss(boxes1, boxes2, measure=measure, reduction=reduction, check=False), boxes1, boxes2
    )


def _ours(boxes: Tensor, fmt: str) -> tuple[Tensor, str]:
    """The boxes in a format of ours. torchvision's `xywhr` starts at a corner."""
    if choice("fmt", fmt, _FORMATS) == "xywhr":
        at_origin = torch.cat([torch.zeros_like(boxes[..., :2]), boxes[..., 2:]], -1)
        boxes = torch.cat([boxes[..., :2] - _first_corner(at_origin), boxes[..., 2:]], -1)
    return boxes, _FORMATS[fmt]


def _first_corner(turned: Tensor) -> Tensor:
    return convert_boxes(turned, _FORMATS["cxcywhr"], "quad", check=False)[..., :2]


def box_iou(boxes1: Tensor, boxes2: Tensor, fmt: str = "xyxy") -> Tensor:
    (first, own), (second, _) = _ours(boxes1, fmt), _ours(boxes2, fmt)
    return _float_result(_matrix(first, second, "iou", own), boxes1, boxes2)


def generalized_box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    return _matrix(boxes1, boxes2, "giou")


def distance_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    return _matrix(boxes1, boxes2, "diou")


def complete_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    return _matrix(boxes1, boxes2, "ciou")


def generalized_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    return _loss(boxes1, boxes2, "giou", reduction)


def distance_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    return _loss(boxes1, boxes2, "diou", reduction)


def complete_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    return _loss(boxes1, boxes2, "ciou", reduction)


def box_area(boxes: Tensor, fmt: str = "xyxy") -> Tensor:
    boxes = boxes.to(
        torch.promote_types(
            boxes.dtype, torch.float32 if boxes.is_floating_point() else torch.int32
        )
    )
    corners = choice("fmt", fmt, _UPRIGHT) == "xyxy"
    x, y, width, height = boxes.unbind(-1)
    return (width - x) * (height - y) if corners else width * height


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    converted = convert_boxes(
        *_ours(boxes, in_fmt), _FORMATS[choice("out_fmt", out_fmt, _FORMATS)], check=False
    )
    if out_fmt == "xywhr":
        converted = torch.cat([_first_corner(converted), converted[..., 2:]], -1)
    if {in_fmt, out_fmt} - set(_UPRIGHT) and not boxes.is_floating_point():
        return converted.round().to(boxes.dtype)
    halves = in_fmt != out_fmt and "cxcywh" in (in_fmt, out_fmt)
    return (
        converted.float() if halves and not boxes.is_floating_point() else converted.to(boxes.dtype)
    )


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    return batched_nms(boxes, scores, None, iou_threshold)


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    threshold = float(iou_threshold)
    # torchvision's CPU kernel compares a float32 overlap with the float64 threshold.
    if boxes.is_cpu and boxes.dtype == torch.float32 and float(np.float32(threshold)) > threshold:
        threshold = float(np.nextafter(np.float32(threshold), np.float32(-1)))
    return suppress(
        job_for("iou", "xyxy"), boxes, scores, idxs, threshold, -math.inf, None, check=False
    )
