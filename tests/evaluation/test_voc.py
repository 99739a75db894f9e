import pytest

import ioukit as ik


def ap(objects, found, protocol="voc12", **columns):
    scores = [1 - k / 10 for k in range(len(found))]
    return ik.evaluate(
        ik.GroundTruth(objects, **columns), ik.Detections(found, scores=scores), protocol=protocol
    ).metrics["AP"]


def test_a_detection_tries_only_its_best_object():
    objects, found = [[0, 0, 9, 9], [1, 0, 10, 9]], [[0, 0, 9, 9]] * 2
    assert ap(objects, found) == 0.5
    assert ap(objects, found, "voc07") == pytest.approx(6 / 11)
    assert ap(objects, found, ik.Protocol("voc12", matching="coco")) == 1


def test_sizes_count_both_edges_and_the_threshold_is_strict():
    half = [[0, 0, 9, 9]], [[0, 0, 9, 4]]
    assert ap(*half) == 0
    assert ap(*half, ik.Protocol("voc12", strict=False)) == 1
    assert ap(*half, ik.Protocol("voc12", strict=False, pixel_inclusive=False)) == 0


def test_difficult_objects_absorb_any_number_of_detections():
    objects, found = [[0, 0, 9, 9], [50, 0, 59, 9]], [[0, 0, 9, 9], [0, 0, 9, 9], [50, 0, 59, 9]]
    assert ap(objects, found, difficult=[1, 0]) == 1
    assert ap(objects, found, "coco", difficult=[1, 0]) < 0.9


def test_plain_voc_is_ambiguous():
    with pytest.raises(ValueError, match=r"voc07 .* voc12"):
        ik.Protocol("voc")


def test_no_pixel_is_added_to_normalised_arrays():
    truth = ik.GroundTruth([[0.1, 0.1, 0.2, 0.2]])
    with pytest.raises(ik.DataError, match="Scale them to pixels"):
        ik.evaluate(truth, ik.Detections([[0.2, 0.2, 0.3, 0.3]], scores=[1]), protocol="voc12")
