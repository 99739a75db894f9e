"""Shapes, types and interfaces that nothing was tuned on, worst ratio first."""

import functools
import json

import detection
import evaluation
import harness
import inputs
import jax
import numpy as np
import overlap
import torch
from harness import Case
from torchvision import ops

from ioukit.compat import torchvision as compat


def matrices():
    for shape in ((1, 1), (1, 100_000), (100_000, 3), (317, 211)):
        for dtype in ("float32", "float64"):
            yield overlap.matrix_case(*shape, dtype=dtype)
    for measure in overlap.FASTBBOX:
        yield overlap.matrix_case(777, 1234, measure, dtype="float64")
    case = overlap.matrix_case(777, 1234, convert=np.asfortranarray)
    yield Case(f"{case.name}, strided", case.ours, case.peers)
    for shape in ((10, 10), (777, 1234)):
        case = overlap.matrix_case(*shape, convert=jax.numpy.asarray)
        yield Case(case.name, lambda case=case: case.ours().block_until_ready(), case.peers)
    a, b = (torch.from_numpy(inputs.boxes(64 * n, n)).view(64, n, 4) for n in (100, 17))
    for fmt in ("xyxy", "xywh", "cxcywh"):
        yield Case(
            f"compat box_iou, 64 batches of 100 x 17, {fmt}",
            functools.partial(compat.box_iou, a, b, fmt),
            {"torchvision": functools.partial(ops.box_iou, a, b, fmt)},
        )


def rows():
    for count in (1, 50_001):
        a, b = (torch.from_numpy(inputs.boxes(count, seed)) for seed in (1, 2))
        for name, arguments in (
            ("box_convert", (a, "xyxy", "cxcywh")),
            ("box_area", (a,)),
            ("complete_box_iou_loss", (a, b)),
        ):
            ours, theirs = (
                functools.partial(getattr(module, name), *arguments) for module in (compat, ops)
            )
            yield Case(
                f"compat {name}, {count:,} boxes", ours, {"torchvision": theirs}, tolerance=0.01
            )


def suppression():
    boxes, scores = inputs.candidates(5000)
    for name, scene in (
        ("all boxes identical", (np.tile(boxes[:1], (5000, 1)), scores)),
        ("all scores tied", (boxes, np.ones_like(scores))),
    ):
        case = detection.nms_case(5000, None, scene=scene)
        yield Case(
            f"{case.name}, {name}",
            case.ours,
            case.peers,
            tolerance=50 * ("tied" in name),
            answer=len,
        )
    yield detection.nms_case(10, None)
    yield detection.nms_case(20_000, None, groups=1200)


def evaluations():
    peers = {name: evaluation.PEERS[name] for name in ("ultrafast-pycocotools", "hotcoco")}
    for classes in (1, 1200):
        yield from evaluation.evaluation_cases(
            f"1,000 images, {classes:,} classes", inputs.coco_files(1000, classes), peers=peers
        )
    truth, found = (json.loads(path.read_text()) for path in inputs.coco_files(700, 1))
    for record in [*truth["annotations"], *found]:
        record.update(
            image_id=truth["images"][0]["id"], **{"score": 0.5} if "score" in record else {}
        )
    paths = [inputs.FOLDER / f"one-image-{side}.json" for side in ("gt", "dt")]
    for path, content in zip(paths, (truth, found), strict=True):
        path.write_text(json.dumps(content))
    yield from evaluation.evaluation_cases(
        "5,180 objects in one image, tied scores", paths, peers=peers
    )


def table():
    cases = (case for group in (matrices, rows, suppression, evaluations) for case in group())
    lines = [line for case in cases for line in harness.rows(case, budget=0.12)]
    yield harness.HEADER
    yield from sorted(lines, key=lambda line: float(line.split("|")[7].strip(" x")))
