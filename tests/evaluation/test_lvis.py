import json

import coco_sets
import numpy as np
import pytest

import ioukit as ik


def detections_for(truth, seed):
    rng, found = np.random.default_rng(seed), []
    classes = [entry["id"] for entry in truth["categories"]]
    images = {entry["id"]: entry for entry in truth["images"]}
    for entry in truth["annotations"]:
        absent = images[entry["image_id"]]["neg_category_ids"] or classes
        for label in [entry["category_id"]] * 4 + [rng.choice(absent), rng.choice(classes)]:
            box = np.abs(entry["bbox"] + rng.normal(0, 0.08, 4) * np.tile(entry["bbox"][2:], 2))
            found.append(
                {
                    "image_id": entry["image_id"],
                    "category_id": int(label),
                    "bbox": box.tolist(),
                    "score": round(rng.random(), 2),
                }
            )
    return found


def assert_equals_the_lvis_package(paths, cap, monkeypatch):
    lvis = pytest.importorskip("lvis")
    monkeypatch.setattr(np, "float", float, raising=False)  # The package predates NumPy 1.24.
    truth = lvis.LVIS(str(paths[0]))
    reference = lvis.LVISEval(truth, lvis.LVISResults(truth, str(paths[1]), cap), "bbox")
    reference.run()
    result = ik.evaluate(
        *paths, protocol=None if cap == 300 else ik.Protocol("lvis", max_detections=cap)
    )
    np.testing.assert_array_equal(
        np.nan_to_num(result.precision[..., 0], nan=-1), reference.eval["precision"]
    )
    np.testing.assert_allclose(
        np.nan_to_num(list(result.metrics.values()), nan=-1),
        list(reference.results.values()),
        atol=1e-14,
    )
    assert " ".join(result.metrics) == f"AP AP50 AP75 APs APm APl APr APc APf AR{cap} ARs ARm ARl"


def test_real_ground_truth(data, tmp_path, monkeypatch):
    truth = json.loads((data / "lvis-v05-val-100" / "gt.json").read_text())
    assert_equals_the_lvis_package(
        coco_sets.write(tmp_path, truth, detections_for(truth, 0)), 300, monkeypatch
    )


def test_generated_ground_truth(tmp_path, monkeypatch):
    truth, _ = coco_sets.awkward(3, classes=9)
    classes = [entry["id"] for entry in truth["categories"]]
    for k, entry in enumerate(truth["images"]):
        entry.update(
            neg_category_ids=classes[k % 5 :: 5], not_exhaustive_category_ids=classes[k % 4 :: 4]
        )
    for k, entry in enumerate(truth["categories"]):
        entry["frequency"] = "rcf"[k % 3]
    for entry in truth["annotations"]:
        entry["ignore"] = entry.pop("iscrowd")
    assert_equals_the_lvis_package(
        coco_sets.write(tmp_path, truth, detections_for(truth, 1)), 30, monkeypatch
    )


def test_other_ground_truth_is_refused(tmp_path):
    with pytest.raises(ik.DataError, match="needs LVIS ground truth"):
        ik.evaluate(*coco_sets.write(tmp_path, *coco_sets.g2()), protocol="lvis")
