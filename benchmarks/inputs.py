"""Generated inputs of the sizes that users bring. Every one is seeded."""

from __future__ import annotations

import functools
import json
import tempfile
from pathlib import Path

import numpy as np

FOLDER = Path(tempfile.gettempdir()) / "ioukit-benchmark-inputs"


def boxes(count, seed=0, extent=640, sides=(8, 200), dtype="float32"):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, extent, (count, 2))
    return np.hstack([corner, corner + rng.uniform(*sides, (count, 2))]).astype(dtype)


def near(targets, seed=1, spread=0.15):
    """A prediction for each target."""
    sizes = np.tile(targets[:, 2:] - targets[:, :2], 2)
    noise = np.random.default_rng(seed).uniform(-spread, spread, targets.shape)
    return (targets + noise * sizes).astype(targets.dtype)


def candidates(count, extent=640, per_object=10, seed=0, sides=(16, 160)):
    """Boxes as a detector gives them before NMS, several around each object, and their scores."""
    objects = boxes(max(count // per_object, 1), seed, extent, sides)
    rng = np.random.default_rng(seed)
    scores = (rng.permutation(count) + 1) / count
    return near(objects[rng.integers(len(objects), size=count)]), scores.astype("float32")


def turned(corners, seed=0):
    """xyxy boxes as cxcywh_deg_cw, at random angles."""
    angle = np.random.default_rng(seed).uniform(-90, 90, (len(corners), 1))
    return np.hstack(
        [(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2], angle]
    )


@functools.cache
def scene(images=5000, classes=80, objects=7.4, detections=100, seed=0):
    """Columns for a data set; by default of COCO val2017's size. Boxes are xywh."""
    rng = np.random.default_rng(seed)
    ids = rng.permutation(np.sort(rng.choice(120 * images, images, replace=False)))
    share = 1 / np.arange(1, classes + 1)
    share /= share.sum()

    def random_boxes(count):
        size = np.exp(rng.uniform(np.log(8), np.log(300), (count, 1))) * rng.uniform(
            0.6, 1.4, (count, 2)
        )
        return np.hstack([rng.uniform(0, 1, (count, 2)) * ([640, 480] - size), size])

    count = int(images * objects)
    image = np.sort(np.r_[np.arange(images), rng.integers(0, images, count - images)])
    usual = rng.choice(classes, (images, 3), p=share)
    truth = {
        "boxes": random_boxes(count).round(2),
        "labels": usual[image, rng.integers(0, 3, count)] + 1,
        "image_ids": ids[image],
        "crowd": rng.random(count) < 0.012,
    }
    on = np.repeat(np.arange(images), detections)
    first, stop = np.searchsorted(image, on), np.searchsorted(image, on, "right")
    source, total = rng.integers(first, stop), len(on)
    aimed = rng.random(total) < 0.35
    error = rng.uniform(0.02, 0.4, (total, 1))
    aim = truth["boxes"][source]
    moved = aim + rng.uniform(-1, 1, (total, 4)) * error * np.tile(aim[:, 2:], 2)
    right_class = aimed & (rng.random(total) < 0.7)
    score = np.where(right_class, (1 - 2 * error[:, 0]) ** 4, 0.3) * rng.random(total) ** 2
    found = {
        "boxes": np.where(aimed[:, None], moved, random_boxes(total)).astype("float32"),
        "labels": np.where(
            right_class, truth["labels"][source], rng.choice(classes, total, p=share) + 1
        ),
        "image_ids": ids[on],
        "scores": score.astype("float32"),
    }
    return truth, found


def records(columns):
    return zip(*(column.tolist() for column in columns.values()), strict=True)


def coco_files(images=5000, classes=80):
    """The scene as COCO JSON: polygons in the ground truth, float32 values printed in full."""
    paths = [FOLDER / f"{side}-{images}-{classes}.json" for side in ("gt", "dt")]
    if all(path.exists() for path in paths):
        return paths
    truth, found = scene(images, classes)
    rng = np.random.default_rng(0)
    outlines = rng.uniform(0, 480, (len(truth["boxes"]), 54)).round(2).tolist()
    annotations = [
        {"segmentation": [outlines[k]], "area": 0.6 * box[2] * box[3], "iscrowd": int(crowd),
         "image_id": image, "bbox": box, "category_id": label, "id": k + 1}
        for k, (box, label, image, crowd) in enumerate(records(truth))
    ]  # fmt: skip
    data_set = {
        "info": {},
        "images": [
            {"id": image, "file_name": f"{image:012}.jpg", "width": 640, "height": 480}
            for image in np.unique(truth["image_ids"]).tolist()
        ],
        "annotations": annotations,
        "categories": [{"id": k, "name": f"class {k}"} for k in range(1, classes + 1)],
    }
    results = [
        {"image_id": image, "category_id": label, "bbox": box, "score": score}
        for box, label, image, score in records(found)
    ]
    FOLDER.mkdir(exist_ok=True)
    for path, content in zip(paths, (data_set, results), strict=True):
        path.write_text(json.dumps(content))
    return paths
