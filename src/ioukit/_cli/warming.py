"""`ioukit warm`."""

from __future__ import annotations

import gc
import itertools
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

import ioukit
from ioukit._cli import console
from ioukit._data.sample import write_sample
from ioukit._formulas.boxes import ROTATED
from ioukit._ops.options import box_format


def _call_everything(measure: str, fmt: str, dtype: str) -> None:
    """With enough boxes to take the routes for large inputs, and then few enough for the others."""
    corners = np.random.default_rng(0).uniform(0, 1000, (5000, 1)) + np.array([0, 0, 9, 9])
    many = ioukit.convert_boxes(corners.astype(dtype), "xyxy", fmt)
    options: dict[str, Any] = {"measure": measure, "fmt": fmt}
    for boxes in (many, many[:9]):
        scores = np.linspace(0, 1, len(boxes))
        ioukit.nms(boxes, scores, **options)
        ioukit.match(boxes, boxes, **options)
        ioukit.match(boxes, boxes, method="greedy", **options)
    ioukit.soft_nms(boxes, scores, **options)
    ioukit.iou_paired(boxes, boxes, **options)
    for loss, weight in itertools.product(
        (ioukit.iou_loss, ioukit.iou_loss_and_grad), (None, scores)
    ):
        loss(boxes, boxes, weight=weight, **options)
    if fmt not in ROTATED:
        ioukit.fuse_boxes(boxes, scores, **options)
    evaluator, image = (
        ioukit.Evaluator(ioukit.Protocol(measure=measure), fmt=fmt),
        {"boxes": boxes, "labels": [0] * 9, "scores": scores},
    )
    evaluator.update([image], [image])
    evaluator.compute()


@click.command(
    epilog="\b\nExample, in a Dockerfile:\n  RUN ioukit warm --measures iou,ciou --formats xyxy"
)
@click.option("--measures", default="iou", show_default=True, metavar="A,B")
@click.option("--formats", default="xyxy,xywh", show_default=True, metavar="A,B")
def warm(measures: str, formats: str) -> None:
    """Compile the CPU kernels ahead of time, for this processor model."""
    gc.enable()  # Compiling, unlike the other commands, leaves many cycles.
    names = [box_format(name, "--formats") for name in formats.split(",")]
    with console.progress(), tempfile.TemporaryDirectory() as folder:
        for variant in itertools.product(measures.split(","), names, ("float32", "float64")):
            _call_everything(*variant)
        result = ioukit.evaluate(*write_sample(Path(folder)))
        ioukit.analysis.errors(result)
        ioukit.analysis.interval(result, samples=10)
        for own in itertools.product(
            measures.split(","),
            {*names, "xywh", "xyxy", "cxcywh"} - ROTATED,
            ("xyxy", "xywh", "cxcywh"),
        ):
            boxes = ioukit.convert_boxes([[0, 0, 1, 1]], "xyxy", own[1])
            ioukit.evaluate(
                ioukit.GroundTruth([[0, 0, 1, 1]], fmt=own[2]),
                ioukit.Detections(boxes, scores=[1], fmt=own[1]),
                protocol=ioukit.Protocol(measure=own[0]),
            )
    click.echo("The kernels are compiled.")
