"""COCO evaluation at the size of val2017."""

import contextlib
import functools
import io

import hotcoco
import inputs
import numpy as np
import ultrafast_pycocotools
from harness import Case

import ioukit as ik

PEERS = {
    "ultrafast-pycocotools": (ultrafast_pycocotools.COCO, ultrafast_pycocotools.COCOeval),
    "hotcoco": (hotcoco.COCO, hotcoco.COCOeval),
}


def load(coco, paths):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = coco(str(paths[0]))
        return truth, truth.loadRes(str(paths[1]))


def score(evaluator, truth, found):
    run = evaluator(truth, found, "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return [np.nan if value == -1 else value for value in run.stats[:12]]


def from_files(coco, evaluator, paths):
    return score(evaluator, *load(coco, paths))


def metrics(*sides):
    return list(ik.evaluate(*sides).metrics.values())


def evaluation_cases(label, paths, targets=(None, None), peers=PEERS):
    files = {name: functools.partial(from_files, *peer, paths) for name, peer in peers.items()}
    yield Case(
        f"{label}, files to metrics", lambda: metrics(*paths), files, targets[0], tolerance=1e-12
    )
    tables = ik.read_ground_truth(paths[0]), ik.read_detections(paths[1])
    loaded = {
        name: functools.partial(score, peer[1], *load(peer[0], paths))
        for name, peer in peers.items()
    }
    yield Case(
        f"{label}, loaded data", lambda: metrics(*tables), loaded, targets[1], tolerance=1e-12
    )


def cases():
    yield from evaluation_cases("5,000 images", inputs.coco_files(), (2, 4))
    yield from evaluation_cases("100 images", inputs.coco_files(100))
