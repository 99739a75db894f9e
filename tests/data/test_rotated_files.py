import json

import numpy as np
import pytest
from writers import save

import ioukit as ik


@pytest.mark.parametrize("results", ["results_a", "results_b"])
def test_real_dota(data, results):
    folder = data / "dota-val"
    want = json.loads((folder / "expected.json").read_text())[results]
    truth, found = ik.read_ground_truth(folder / "labelTxt"), ik.read_detections(folder / results)
    assert ik.evaluate(truth, found).metrics["AP"] == pytest.approx(want["mAP_11point"], abs=1e-12)
    whole = ik.evaluate(truth, found, protocol=ik.Protocol("dota", recall_points=()))
    assert whole.metrics["AP"] == pytest.approx(want["mAP_allpoint"], abs=1e-12)
    values = ik.iou_matrix(found.boxes, truth.boxes, fmt="quad") * (
        found.image_ids[:, None] == truth.image_ids
    )
    assert values.sum() == pytest.approx(want["pairwise"]["sum_of_iou"], abs=1e-9)
    assert (values >= 0.5).sum() == want["pairwise"]["pairs_with_iou_at_least_half"]


def test_real_yolo_obb(data):
    splits = [
        ik.read_ground_truth(data / "dota8-yolo-obb" / "labels" / name, image_sizes="1024x1024")
        for name in ("train", "val")
    ]
    assert sum(map(len, splits)) == 133
    assert sum(split.box_areas().sum() for split in splits) == pytest.approx(726070.2135540567)
    assert splits[1].label.catalog.names[2] == "storage tank"


def test_dota_against_yolo_obb_and_task1(tmp_path):
    save(
        tmp_path / "gt" / "P1.txt",
        "imagesource:made up\r\ngsd:0.5\r\n50 0 100 50 50 100 0 50 storage-tank 0\r\n0 0 5 0 5 5 "
        "0 5 storage-tank 1\r\n",
    )
    save(
        tmp_path / "obb" / "P1.txt",
        "0 0.5 0 1 0.5 0.5 1 0.05 0.5 0.9\n0 0 0 0.05 0 0.05 0.05 0 0.05 0.95",
    )
    save(
        tmp_path / "task" / "Task1_storage-tank.txt",
        "P1 0.9 50 0 100 50 50 100 5 50\nP1 0.95 0 0 5 0 5 5 0 5",
    )
    for found in ("obb", "task"):
        options = {"names": ["storage tank"], "image_sizes": (100, 100)}
        result = ik.evaluate(tmp_path / "gt", tmp_path / found, **options)
        assert (result.protocol.name, result.metrics["AP"]) == ("dota", 1)
        assert ik.evaluate(tmp_path / "gt", tmp_path / found, protocol="coco", **options).metrics[
            "APm"
        ] == pytest.approx(1, abs=0.11)
    with pytest.raises(ik.DataError, match="dota or coco"):
        ik.evaluate(tmp_path / "gt", tmp_path / "task", protocol="voc07")


def test_cvat_rotation_meets_upright_detections(tmp_path):
    box = '<box label="a" xtl="0" ytl="10" xbr="30" ybr="20" rotation="90"/>'
    truth = save(
        tmp_path / "cvat.xml", f'<annotations><image name="0.jpg">{box}</image></annotations>'
    )
    result = ik.evaluate(truth, ik.Detections([[10, 0, 20, 30]], ["a"], scores=[1]))
    np.testing.assert_array_equal(result.matches()["value"], [1])
