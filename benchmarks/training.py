"""Evaluation at the end of an epoch: the streaming evaluator and the pycocotools drop-in."""

import functools
import json
import sys
from pathlib import Path

import evaluation
import hotcoco
import inputs
import numpy as np
import torch
from harness import Case
from pycocotools.coco import COCO as RealCOCO
from pycocotools.cocoeval import COCOeval as RealCOCOeval
from torchmetrics.detection import MeanAveragePrecision

import ioukit as ik
from ioukit.compat.pycocotools import COCO, COCOeval

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import coco_sequences

BATCH = 16


def batches(images):
    """Tensors, one dict an image, as torchvision's models and data sets give them."""
    sides = []
    for side in inputs.scene(images):
        edges = np.flatnonzero(np.diff(side["image_ids"])) + 1
        columns = {
            key: np.split(side[key], edges) for key in ("boxes", "labels", "scores") if key in side
        }
        sides.append(
            [
                dict(zip(columns, map(torch.from_numpy, row), strict=True))
                for row in zip(*columns.values(), strict=True)
            ]
        )
    return [
        (sides[0][k : k + BATCH], sides[1][k : k + BATCH], range(k, min(k + BATCH, images)))
        for k in range(0, images, BATCH)
    ]


def with_ioukit(stream):
    evaluator = ik.Evaluator(fmt="xywh")
    for batch in stream:
        evaluator.update(*batch)
    return evaluator.compute().metrics["AP"]


def with_torchmetrics(stream):
    metric = MeanAveragePrecision("xywh", backend="faster_coco_eval")
    for truth, found, _ in stream:
        metric.update(found, truth)
    return metric.compute()["map"]


def with_hotcoco(stream):
    evaluator, count = (
        hotcoco.StreamingEval([{"id": k, "name": str(k)} for k in range(1, 81)], iou_type="bbox"),
        0,
    )
    for truth, found, ids in stream:
        objects, results = [], []
        for image, own, guessed in zip(ids, truth, found, strict=True):
            for box, label in zip(own["boxes"].tolist(), own["labels"].tolist(), strict=True):
                count += 1
                objects.append(
                    {
                        "id": count,
                        "image_id": image,
                        "category_id": label,
                        "bbox": box,
                        "area": box[2] * box[3],
                        "iscrowd": 0,
                    }
                )
            rows = zip(
                *(guessed[key].tolist() for key in ("boxes", "labels", "scores")), strict=True
            )
            results += [
                {"image_id": image, "category_id": c, "bbox": b, "score": s} for b, c, s in rows
            ]
        evaluator.update(
            [{"id": image, "width": 640, "height": 480} for image in ids], objects, results
        )
    return coco_sequences.finish(evaluator.finalize()).stats[0]


def cases():
    for images in (5000, 50_000):
        stream, first = batches(images), images == 5000
        peers = {"hotcoco": functools.partial(with_hotcoco, stream)}
        if first:
            peers["torchmetrics"] = functools.partial(with_torchmetrics, stream)
        yield Case(
            f"Evaluator, {images:,} images",
            functools.partial(with_ioukit, stream),
            peers,
            2,
            {"torchmetrics": 20} if first else {},
        )
    paths = inputs.coco_files()
    peers = {
        name: functools.partial(evaluation.from_files, *evaluation.PEERS[name], paths)
        for name in ("ultrafast-pycocotools", "hotcoco")
    }
    yield Case(
        "drop-in, plain sequence",
        lambda: evaluation.from_files(COCO, COCOeval, paths),
        peers,
        1.5,
        tolerance=1e-12,
    )
    found = json.loads(paths[1].read_text())

    def by_batch(*classes):
        return coco_sequences.torchvision(*classes, paths, found, batch=BATCH).stats

    yield Case(
        "drop-in, torchvision's sequence",
        lambda: by_batch(COCO, COCOeval),
        {"pycocotools": lambda: by_batch(RealCOCO, RealCOCOeval)},
        5,
        tolerance=0,
    )
