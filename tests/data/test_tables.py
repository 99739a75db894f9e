import numpy as np
import pytest

import ioukit as ik

A, B = [0, 0, 10, 10], [50, 50, 60, 60]


def test_tables_copy_their_input():
    boxes = np.array([A, B], float)
    truth = ik.GroundTruth(boxes, labels=np.array([10**12, 3]), image_ids=["b", "a"])
    boxes[:] = np.nan
    assert truth.boxes.tolist() == [A, B]
    assert (truth.labels.tolist(), truth.image_ids.tolist()) == ([10**12, 3], ["b", "a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boxes": [A, [8, 8, 2, 2]]}, "row 1: the box is .* fmt='xywh'"),
        ({"scores": [1, np.nan]}, "row 1: the score is nan"),
        ({"scores": [1]}, "there are 2 boxes"),
        ({"labels": [1, 1.5]}, "1.5"),
        ({"labels": [0, 2], "class_names": ["a", "b"]}, "no entry for 2"),
    ],
)
def test_bad_columns_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ik.Detections(**{"boxes": [A, B], "scores": [1, 1], **options})


def test_images_without_objects_must_be_declared():
    found = ik.Detections([A, B], image_ids=[1, 2], scores=[0.5, 0.9])
    with pytest.raises(ik.DataError, match=r"does not have: 2\..*images="):
        ik.evaluate(ik.GroundTruth([A], image_ids=[1]), found)
    assert (
        ik.evaluate(ik.GroundTruth([A], image_ids=[1], images=[1, 2]), found).metrics["AP"] == 0.5
    )


def test_names_win_over_ids():
    truth = ik.GroundTruth([A, B], labels=[0, 1], class_names=["Traffic light", "dog"])
    found = ik.Detections(
        [A, B], labels=[1, 0], scores=[0.9, 0.8], class_names=["dog", "traffic_light"]
    )
    result = ik.evaluate(truth, found)
    assert result.metrics["AP"] == pytest.approx(1)
    assert [finding.code for finding in result.findings] == ["class_id_conflict"]


def test_unknown_classes():
    truth = ik.GroundTruth([A, B], labels=["cat", "cat"])
    some = ik.evaluate(truth, ik.Detections([A, B], labels=["cat", "cow"], scores=[0.9, 0.8]))
    assert (
        "1 detection of classes that the ground truth does not have ('cow')"
        in some.findings[0].message
    )
    proposals = ik.Detections([A, B], scores=[0.9, 0.8])
    with pytest.raises(ik.DataError, match="no class in common"):
        ik.evaluate(truth, proposals)
    assert (
        ik.evaluate(truth, proposals, protocol=ik.Protocol(class_agnostic=True)).metrics["AP"] == 1
    )
    with pytest.raises(ik.DataError, match="no class 'cow'"):
        ik.evaluate(truth, ik.Detections([A], labels=["cat"], scores=[1]), classes=["cow"])
