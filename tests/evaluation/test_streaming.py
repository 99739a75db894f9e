import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import coco_sets
import numpy as np
import pytest

import ioukit as ik

A, B = [0, 0, 10, 10], [50, 50, 60, 60]


def images_of(truth, found):
    """For each image: its id, and its ground truth and detections as a training loop has them."""

    def columns(records, image, **keys):
        own = [record for record in records if record["image_id"] == image]
        return {
            name: np.array([record[key] for record in own])
            for name, key in (keys | {"boxes": "bbox", "labels": "category_id"}).items()
        }

    return [
        (
            image["id"],
            image | columns(truth["annotations"], image["id"], iscrowd="iscrowd", area="area"),
            columns(found, image["id"], scores="score"),
        )
        for image in truth["images"]
    ]


def fed(images, protocol="coco", with_ids=True, convert=np.asarray, **options):
    evaluator = ik.Evaluator(protocol, fmt="xywh", **options)
    for start in range(0, len(images), 3):
        ids, *sides = zip(*images[start : start + 3], strict=True)
        sides = [
            [{key: convert(value) for key, value in image.items()} for image in side]
            for side in sides
        ]
        evaluator.update(*sides, image_ids=ids if with_ids else None)
    return evaluator


def metrics(result):
    return result.to_dict()["metrics"]


@pytest.mark.parametrize("protocol", ["coco", "voc12", "dota", "lvis"])
def test_any_order_of_batches_gives_what_evaluate_does(tmp_path, protocol):
    truth, found = coco_sets.awkward(2)
    found.sort(key=lambda record: record["image_id"])
    classes = [entry["id"] for entry in truth["categories"]]
    for k, entry in enumerate(truth["images"]):
        entry.update(
            neg_category_ids=classes[k % 3 :], not_exhaustive_category_ids=classes[k % 4 :: 4]
        )
    truth["categories"][0]["frequency"] = "r"
    want, images = (
        ik.evaluate(*coco_sets.write(tmp_path, truth, found), protocol=protocol),
        images_of(truth, found),
    )
    for order in (images, images[::-1]):
        assert metrics(
            fed(order, protocol, class_frequencies={classes[0]: "r"}).compute()
        ) == metrics(want)


def test_arrays_of_any_library(backend):
    images = images_of(*coco_sets.awkward(2))
    assert metrics(fed(images, convert=backend.array).compute()) == metrics(fed(images).compute())


def test_an_image_sent_twice_counts_once():
    evaluator = ik.Evaluator(class_names=["cat"])
    for image, box, score in [(1, A, 0.9), (2, B, 0.8), (1, A, 0.9)]:
        evaluator.update(
            [{"boxes": [A], "labels": [0]}],
            [{"boxes": [box], "labels": [0], "scores": [score]}],
            [image],
        )
    result = evaluator.compute()
    assert result.per_class["cat"]["AP"] == pytest.approx(0.505, abs=1e-3)
    assert result.findings[0].code == "repeated_images"
    evaluator.reset()
    assert np.isnan(evaluator.compute().metrics["AP"])


@pytest.mark.parametrize("with_ids", [True, False])
def test_pickled_parts_merge(with_ids):
    images, protocol = (
        images_of(*coco_sets.awkward(4)),
        ik.Protocol(measure=ik.Measure("nwd", scale=30)),
    )
    first, second = (
        pickle.loads(pickle.dumps(fed(part, protocol, with_ids)))
        for part in (images[:6], images[6:])
    )
    first.merge(second)
    assert first.compute().to_dict() == fed(images, protocol, with_ids).compute().to_dict()
    with pytest.raises(ValueError, match="only if their protocol"):
        first.merge(ik.Evaluator())


def test_a_pickle_of_format_1_opens():
    stored = (Path(__file__).parent / "evaluator-1.pickle").read_bytes()
    assert pickle.loads(stored).compute().per_class["cat"]["AR100"] == 0.5


@pytest.mark.parametrize(
    ("truth", "found", "message"),
    [
        ({"boxes": [[0.1, 0.1, 0.5, 0.5]]}, {}, "looks normalised"),
        ({}, {"boxes": [[8, 8, 2, 2]]}, "detections, image 7, row 0"),
        ({}, {"scores": [np.nan]}, "score is not finite"),
        ({"labels": [1, 2]}, {}, r"labels are wrong: the images have \[2\]"),
    ],
)
def test_a_bad_batch_is_refused_whole(truth, found, message):
    evaluator, good = ik.Evaluator(), {"boxes": [B], "labels": [1], "scores": [1]}
    with pytest.raises(ValueError, match=message):
        evaluator.update([good | truth], [good | found], [7])
    assert "0 images" in str(evaluator.compute())


RANK = """
import json, pickle, sys, torch
from test_streaming import fed
rank, folder = int(sys.argv[1]), sys.argv[2]
torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
images = pickle.load(open(f"{folder}/images", "rb"))
own = [images[k] for k in torch.utils.data.DistributedSampler(images, 2, rank)]
results = []
for evaluator in (fed(own), fed(images if rank else []), fed(own, with_ids=False)):
    evaluator.synchronize()
    evaluator.synchronize()
    results.append(evaluator.compute())
print(json.dumps([result.to_dict() | {"text": str(result)} for result in results]))
"""


def test_two_real_ranks(tmp_path):
    pytest.importorskip("torch")
    images = images_of(*coco_sets.awkward(5))
    assert len(images) % 2
    (tmp_path / "images").write_bytes(pickle.dumps(images))
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(here), str(here.parent)])}
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, rank, tmp_path], env=environment, stdout=subprocess.PIPE
        )
        for rank in "01"
    ]
    for rank in ranks:
        padded, lopsided, anonymous = json.loads(rank.communicate(timeout=120)[0].splitlines()[-1])
        assert padded["metrics"] == lopsided["metrics"] == metrics(fed(images).compute())
        assert anonymous["findings"][0]["code"] == "padding_unknown"
        assert f"{len(images) + 1} images" in anonymous["text"]


@pytest.mark.parametrize("key", ["iscrowd", "crowd", "ignore"])
def test_objects_that_need_not_be_found(key):
    evaluator, boxes = ik.Evaluator(), [[0, 0, 10, 10], [50, 50, 60, 60]]
    found = {"boxes": boxes[:1], "labels": [1], "scores": [1]}
    evaluator.update([{"boxes": boxes, "labels": [1, 1], key: [0, 1]}], [found])
    assert evaluator.compute().metrics["AR100"] == 1


def test_a_model_that_names_no_listed_class_scores_0():
    evaluator, box = ik.Evaluator(class_names=["cat"]), {"boxes": [[0, 0, 10, 10]]}
    evaluator.update([box | {"labels": [0]}], [box | {"labels": [5], "scores": [1]}])
    result = evaluator.compute()
    assert (result.metrics["AP"], result.findings[0].code) == (0, "unknown_class")
