"""COCO-format inputs for tests, and pycocotools as the reference."""

import contextlib
import copy
import io
import json

import numpy as np


def g2():
    """One image and one class with two objects, both predicted exactly."""
    boxes = [[0, 0, 10, 10], [50, 50, 10, 10]]
    truth = {
        "info": {},
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": 1, "name": "thing"}],
        "annotations": [
            {"id": k + 1, "image_id": 1, "category_id": 1, "bbox": box, "area": 100, "iscrowd": 0}
            for k, box in enumerate(boxes)
        ],
    }
    found = [
        {"image_id": 1, "category_id": 1, "bbox": list(box), "score": score}
        for box, score in zip(boxes, (0.9, 0.8), strict=True)
    ]
    return truth, found


def awkward(seed, images=12, classes=3, unit=8.0):
    """Full of tied scores, crowds, areas on a range's edge and overlaps exactly on a threshold."""
    rng = np.random.default_rng(seed)
    image_ids = rng.permutation(10 * images)[:images].tolist()
    class_ids = rng.permutation(10 * classes)[:classes].tolist()

    def record():
        box = (
            np.r_[rng.integers(0, 4, 2), rng.choice([0, 2, 3, 4, 4, 5, 6, 10, 12, 15, 20], 2)]
            * unit
        )
        image, label = image_ids[rng.integers(images)], class_ids[rng.integers(classes)]
        return {"image_id": image, "category_id": label, "bbox": box.tolist()}

    objects = [record() for _ in range(8 * images)]
    for k, entry in enumerate(objects):
        area = entry["bbox"][2] * entry["bbox"][3] * float(rng.choice([1, 1, 0.5]))
        entry.update(id=k + 1, area=area, iscrowd=int(rng.random() < 0.1))
    truth = {
        "info": {},
        "images": [{"id": key, "width": 640, "height": 480} for key in [*image_ids, 10 * images]],
        "categories": [{"id": key, "name": f"class {key}"} for key in [*class_ids, 10 * classes]],
        "annotations": objects,
    }
    return truth, [record() | {"score": int(rng.integers(1, 8)) / 8} for _ in range(60 * images)]


def write(folder, truth, found):
    paths = folder / "gt.json", folder / "dt.json"
    for path, content in zip(paths, (truth, found), strict=True):
        path.write_text(json.dumps(content))
    return paths


def reference(truth, found, **params):
    """A pycocotools evaluator that has been run."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {"info": {}, **copy.deepcopy(truth)}
        coco.createIndex()
        evaluator = COCOeval(coco, coco.loadRes(copy.deepcopy(found)), "bbox")
        vars(evaluator.params).update(params)
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator
