import json

import coco_sets
import numpy as np
import pytest

import ioukit as ik


def assert_identical(result, reference, stats=True):
    for name in ("precision", "recall", "scores"):
        np.testing.assert_array_equal(
            np.nan_to_num(getattr(result, name), nan=-1), reference.eval[name]
        )
    if stats:
        np.testing.assert_array_equal(
            np.nan_to_num(list(result.metrics.values()), nan=-1), reference.stats
        )


@pytest.mark.parametrize(
    "names",
    [
        "coco-val2014-100 gt.json detections.json",
        "coco-crowd-yolov5s gt.json detections.json",
        "coco-mixed-id-types gt.json detections.json",
        "coco128-yolov5s gt.coco.json detections.json",
        "voc2007-test gt.coco.json detections.coco.json",
    ],
)
def test_real_files(data, names):
    folder, *files = names.split()
    paths = [data / folder / name for name in files]
    truth, found = (json.loads(path.read_text()) for path in paths)
    for entry in truth["images"]:
        entry["id"] = int(entry["id"])
    for entry in truth["annotations"]:
        entry["image_id"] = int(entry["image_id"])
    assert_identical(ik.evaluate(*paths), coco_sets.reference(truth, found))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_real_files_whose_ids_differ(data, version):
    folder = data / "voc2012-100-multiformat"
    result = ik.evaluate(folder / f"gt_coco_{version}.json", folder / "det_coco.json")
    want = json.loads((folder / "expected.json").read_text())[f"coco_{version}"]["stats"]
    assert result.metrics == pytest.approx(want, abs=1e-15)  # NumPy 1 sums in another order.
    assert "image_id_conflict" in {finding.code for finding in result.findings}


@pytest.mark.parametrize("unit", [8.0, 0.7, 3.3])
@pytest.mark.parametrize("seed", range(4))
def test_ties_crowds_and_overlaps_on_a_threshold(tmp_path, seed, unit):
    sets = coco_sets.awkward(seed, unit=unit)
    assert_identical(ik.evaluate(*coco_sets.write(tmp_path, *sets)), coco_sets.reference(*sets))


@pytest.mark.parametrize(
    ("rules", "params"),
    [
        ({"class_agnostic": True}, {"useCats": 0}),
        ({"max_detections": (2, 3, 7)}, {"maxDets": [2, 3, 7]}),
        ({"iou_thresholds": (0, 0.25, 1)}, {"iouThrs": np.array([0, 0.25, 1])}),
        ({"recall_points": (0, 0.3, 1)}, {"recThrs": np.array([0, 0.3, 1])}),
    ],
)
def test_changed_rules(tmp_path, rules, params):
    sets = coco_sets.awkward(7)
    result = ik.evaluate(*coco_sets.write(tmp_path, *sets), protocol=ik.Protocol("coco", **rules))
    assert_identical(result, coco_sets.reference(*sets, **params), stats=False)


@pytest.mark.parametrize("class_agnostic", [False, True])
def test_subsets(tmp_path, class_agnostic):
    truth, found = coco_sets.awkward(8)
    images, classes = (
        [entry["id"] for entry in truth[key][:n]] for key, n in (("images", 5), ("categories", 2))
    )
    protocol = ik.Protocol(class_agnostic=class_agnostic)
    result = ik.evaluate(
        *coco_sets.write(tmp_path, truth, found),
        protocol=protocol,
        image_ids=images,
        classes=classes,
    )
    params = {"imgIds": images, "catIds": sorted(classes), "useCats": int(not class_agnostic)}
    assert_identical(result, coco_sets.reference(truth, found, **params))


def test_work_split_over_threads_and_buffers(tmp_path, threads, monkeypatch):
    monkeypatch.setattr("ioukit._evaluation.ranking._ROWS_PER_THREAD", 10)
    monkeypatch.setattr("ioukit._evaluation.candidates._PAIRS_PER_CALL", 1)
    sets = coco_sets.awkward(9, classes=7)
    reference = coco_sets.reference(*sets)
    for count in (1, 2, 5):
        threads(count)
        assert_identical(ik.evaluate(*coco_sets.write(tmp_path, *sets)), reference)
