import re

import numpy as np
import pytest

import ioukit as ik
from ioukit._data.names import COCO_80_TO_91
from ioukit._data.sample import write_sample

SETS = {
    "coco-val2014-100": ("gt.json", "detections.json"),
    "coco-crowd-yolov5s": ("gt.json", "detections.json"),
    "coco128-yolov5s": ("gt.coco.json", "detections.json"),
    "voc2007-test": ("gt.coco.json", "detections.coco.json"),
    "voc2012-100-multiformat": ("gt_coco_v2.json", "det_coco.json"),
}


@pytest.fixture(scope="module", params=["sample", *SETS])
def tables(request, tmp_path_factory):
    """Ground truth, and its detections' xywh boxes, labels, images, scores and image sizes."""
    if request.param == "sample":
        paths = write_sample(tmp_path_factory.mktemp("sample"))
    else:
        paths = [
            request.getfixturevalue("data") / request.param / name for name in SETS[request.param]
        ]
    joined = ik.evaluate(*paths)._engine.joined
    found, image = joined.detections, joined.images.of_detections[joined.detections.image.codes]
    labels = np.array(joined.classes.catalog.ids)[joined.classes.of_detections[found.label.codes]]
    sizes = joined.images.gathered(joined.truth.sizes)[image]
    return (
        joined.truth,
        found.boxes,
        labels,
        np.array(joined.images.catalog.ids)[image],
        found.scores,
        np.tile(sizes, 2),
    )


def letterboxed(boxes, sizes):
    scale = 416 / sizes.max(axis=1, keepdims=True)
    return boxes * scale + (416 - sizes * scale) / 2 * [1, 1, 0, 0]


def outcome(truth, boxes, labels, images, scores):
    result = ik.evaluate(truth, ik.Detections(boxes, labels, images, scores=scores, fmt="xywh"))
    return result.metrics["AP"], [
        finding.message for finding in result.findings if finding.code == "likely_mistake"
    ]


def test_planted_mistakes_are_named(tables):
    truth, boxes, labels, images, scores, sizes = tables
    clean, findings = outcome(truth, boxes, labels, images, scores)
    assert not findings
    ids = truth.label.catalog.ids
    shuffled = dict(zip(ids, np.roll(ids, 2)[::-1] if len(ids) > 4 else [2, 1, 4, 3], strict=True))
    planted = {
        "corners": (ik.convert_boxes(boxes, "xywh", "xyxy"), labels),
        "centre": (ik.convert_boxes(boxes, "xywh", "cxcywh"), labels),
        "x and y swapped": (boxes[:, [1, 0, 3, 2]], labels),
        "corners .* swapped": (ik.convert_boxes(boxes, "xywh", "xyxy")[:, [1, 0, 3, 2]], labels),
        "resized to 640 x 384": (boxes / sizes * [640, 384, 640, 384], labels),
        "normalised": (boxes / sizes, labels),
        "normalised .* centre": (ik.convert_boxes(boxes, "xywh", "cxcywh") / sizes, labels),
        "resized to 320": (boxes / sizes * 320, labels),
        "letterboxed to 416": (letterboxed(boxes, sizes), labels),
        "off by one: too high": (boxes, labels + 1),
        "off by one: too low": (boxes, labels - 1),
        "permuted": (boxes, [shuffled[label] for label in labels]),
    }
    if len(ids) == 80:
        table = (
            COCO_80_TO_91 if max(ids) == 79 else {new: old for old, new in COCO_80_TO_91.items()}
        )
        planted["91 ids"] = boxes, [table[label] for label in labels]
    for name, columns in planted.items():
        ap, findings = outcome(truth, *columns, images, scores)
        assert ap < clean
        assert findings, name
        assert re.search(name, findings[0]), findings
        repaired = float(re.search(r"AP is ([\d.]+) in place", findings[0])[1])
        assert repaired == pytest.approx(clean, abs=0.05 if name == "permuted" else 0.006), name


@pytest.mark.parametrize(("jitter", "wrong"), [(0.25, 0), (0.6, 0), (0, 0.8), (0, 1), (0.2, 0.6)])
def test_weak_but_honest_detectors_are_left_alone(tables, jitter, wrong):
    truth, boxes, labels, images, scores, _ = tables
    rng = np.random.default_rng(0)
    boxes = abs(boxes + rng.normal(0, jitter, boxes.shape) * np.tile(boxes[:, 2:], 2))
    labels = np.where(rng.random(len(labels)) < wrong, rng.choice(labels, len(labels)), labels)
    assert not outcome(truth, boxes, labels, images, scores)[1]
