import json
import math
import pickle

import coco_sets
import numpy as np
import pytest
from boxes import in_format

import ioukit as ik

A, B, C = [0, 0, 10, 10], [50, 50, 60, 60], [80, 80, 90, 90]


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.fixture
def result():
    truth = ik.GroundTruth(
        [A, B, C, A],
        labels=[1, 1, 1, 2],
        image_ids=[7] * 4,
        crowd=[0, 0, 1, 0],
        class_names={1: "cat", 2: "dog", 3: "eel"},
    )
    found = ik.Detections(
        [A, [0, 0, 10, 8], C], labels=[1] * 3, image_ids=[7] * 3, scores=[0.5, 0.9, 0.7]
    )
    return ik.evaluate(truth, found)


def test_per_class(result):
    assert list(result.per_class) == ["cat", "dog", "eel"]
    assert result.per_class["cat"]["AP50"] == pytest.approx(51 / 101)
    assert result.per_class[2]["AP"] == 0
    assert math.isnan(result.per_class["eel"]["AP"])
    assert (result.per_class["cat"]["objects"], result.per_class["cat"]["detections"]) == (2, 3)


def test_pr_curve(result):
    assert [column.tolist() for column in result.pr_curve("cat", iou_threshold=0.5)] == [
        [0.5, 0.5],
        [1, 0.5],
        [0.9, 0.5],
    ]
    assert result.pr_curve("cat", iou_threshold=0.83).precision.tolist() == [0, 0.5]
    with pytest.raises(ValueError, match="no class 'cow'"):
        result.pr_curve("cow")


def test_match_table(result):
    table = result.matches(iou_threshold=0.5)
    assert table["status"].tolist() == ["fp", "tp", "ignored", "missed", "missed"]
    assert table["detection"].tolist() == [0, 1, 2, -1, -1]
    assert table["ground_truth"].tolist() == [-1, 0, 2, 1, 3]
    assert table["label"].tolist() == ["cat"] * 4 + ["dog"]
    assert table["image_id"].tolist() == [7] * 5
    np.testing.assert_array_equal(table["value"], [np.nan, 0.8, 1, np.nan, np.nan])


def test_json_is_strict_and_results_pickle(result):
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert list(content) == ["schema", "protocol", "settings", "metrics", "per_class", "findings"]
    assert " ".join(content["metrics"]) == "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
    assert content["metrics"]["APl"] is None
    assert pickle.loads(pickle.dumps(result)).to_dict() == content


def test_a_cap_that_cuts_results_is_reported():
    boxes = [[20 * k, 0, 20 * k + 10, 10] for k in range(150)]
    tables = ik.GroundTruth(boxes), ik.Detections(boxes, scores=np.linspace(1, 0.1, 150))
    capped, lifted = (
        ik.evaluate(*tables),
        ik.evaluate(*tables, protocol=ik.Protocol(max_detections=(1, 10, 300))),
    )
    assert capped.metrics["AP"] == pytest.approx(0.663, abs=1e-3)
    assert codes(capped) == ["detections_capped"]
    assert (lifted.metrics["AP"], lifted.metrics["AR300"], codes(lifted)) == (1, 1, [])
    assert "max_detections=1,10,300" in str(lifted)


@pytest.mark.parametrize(("boxes", "want"), [([A, B], 1), ([B, A], 0.5)])
def test_ties_that_decide_the_score_are_reported(boxes, want):
    result = ik.evaluate(ik.GroundTruth([A]), ik.Detections(boxes, scores=[1, 1]))
    assert result.metrics["AP"] == pytest.approx(want)
    assert codes(result) == ["tied_scores"]


def test_the_threshold_applies_to_the_chosen_measure():
    tables = ik.GroundTruth([[0, 0, 2, 2]]), ik.Detections([[1, 1, 3, 3]], scores=[1])
    for measure, threshold, want in [("iou", 0.1, 1), ("giou", 0.1, 0), ("giou", -0.1, 1)]:
        protocol = ik.Protocol(measure=measure, iou_threshold=threshold)
        assert ik.evaluate(*tables, protocol=protocol).metrics["AP"] == pytest.approx(want)


@pytest.mark.parametrize("fmt", ["xyxy", "cxcywh"])
def test_every_format_gives_the_same_score(tmp_path, fmt):
    paths = coco_sets.write(tmp_path, *coco_sets.awkward(1))
    found = ik.read_detections(paths[1])
    boxes = in_format(ik.convert_boxes(found.boxes, "xywh", "xyxy"), fmt)
    table = ik.Detections(boxes, found.labels, found.image_ids, scores=found.scores, fmt=fmt)
    assert (
        ik.evaluate(paths[0], table).to_dict()["metrics"]
        == ik.evaluate(*paths).to_dict()["metrics"]
    )


def test_nothing_to_find():
    result = ik.evaluate(ik.GroundTruth([], images=[0]), ik.Detections([A], scores=[1]))
    assert all(map(math.isnan, result.metrics.values()))
    assert "no_ground_truth" in codes(result)
    assert len(result.matches()["status"]) == 0


@pytest.mark.parametrize(
    "rules",
    [
        {"iou_threshold": 50},
        {"max_detections": 0},
        {"iou_thresholds": []},
        {"name": "cocoa"},
        {"size_ranges": {"s": (5, 1)}},
    ],
)
def test_bad_protocols(rules):
    with pytest.raises(ValueError, match=r"must be|give|choose"):
        ik.Protocol(**rules)
