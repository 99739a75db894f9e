import json
from pathlib import Path

import numpy as np
import pytest
from boxes import FORMATS, LOWEST, MEASURES, SCALE_FREE, grid_boxes, in_format, naive, random_boxes
from hypothesis import given
from hypothesis import strategies as st

import ioukit as ik

VECTORS = json.loads((Path(__file__).parent / "vectors.json").read_text())["cases"]


@pytest.mark.parametrize("measure", ["iou", "giou", "diou", "ciou", "eiou"])
def test_values_and_gradients_match_120_digit_arithmetic(measure):
    for case in VECTORS:
        a, b = case["a"], case["b"]
        assert ik.iou_paired(a, b, measure=measure) == pytest.approx(case[measure], abs=1e-12)
        assert ik.iou_matrix([a], [b], measure=measure)[0, 0] == pytest.approx(
            case[measure], abs=1e-12
        )
        loss, grad = ik.iou_loss_and_grad(a, b, measure=measure)
        assert loss == pytest.approx(1 - case[measure], abs=1e-12)
        if case["grad"]:
            want = np.array(case["grad"][measure])
            np.testing.assert_allclose(grad, want, 0, 1e-9 * abs(want).max(), err_msg=case["name"])


def test_log_loss_matches_120_digit_arithmetic():
    for case in VECTORS:
        loss, grad = ik.iou_loss_and_grad(case["a"], case["b"], form="log")
        if case["iou"] == 0:
            assert loss == pytest.approx(708.396, abs=1e-3)
            assert not grad.any()
        else:
            assert loss == pytest.approx(case["log_iou_loss"], abs=1e-12)
            if case["grad"]:
                want = np.array(case["grad"]["log_iou"])
                np.testing.assert_allclose(grad, want, 0, 1e-9 * abs(want).max())


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize("measure", MEASURES)
def test_gradients_match_finite_differences(measure, fmt):
    a, b = random_boxes(40, 1), random_boxes(40, 2)
    loss, grad = ik.iou_loss_and_grad(
        in_format(a, fmt), in_format(b, fmt), measure=measure, fmt=fmt
    )
    steps = 1e-6 * np.linalg.inv(in_format(np.eye(4), fmt))  # One step in `fmt`, as corners.
    for p, q, value, slopes in zip(a, b, loss, grad, strict=True):
        alpha = naive("alpha", p, q)
        assert value == pytest.approx(1 - naive(measure, p, q), abs=1e-12)
        want = [naive(measure, p - s, q, alpha) - naive(measure, p + s, q, alpha) for s in steps]
        np.testing.assert_allclose(slopes, np.array(want) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("measure", MEASURES)
@given(grid_boxes(), grid_boxes())
def test_range_and_symmetry(measure, a, b):
    value = ik.iou_paired(a, b, measure=measure)
    assert LOWEST[measure] <= value <= 1
    if measure != "iof":
        assert value == pytest.approx(ik.iou_paired(b, a, measure=measure), abs=1e-15)


@pytest.mark.parametrize("measure", SCALE_FREE)
@given(grid_boxes(), grid_boxes(), st.integers(-195, 195), st.integers(-1000, 1000))
def test_scale_and_shift_change_nothing(measure, a, b, power, shift):
    loss, grad = ik.iou_loss_and_grad(a, b, measure=measure)
    moved = [(np.array(box) + shift) * 2.0**power for box in (a, b)]
    moved_loss, moved_grad = ik.iou_loss_and_grad(*moved, measure=measure)
    assert moved_loss == pytest.approx(loss, abs=1e-14)
    np.testing.assert_allclose(moved_grad * 2.0**power, grad, atol=1e-13)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize("measure", MEASURES)
def test_identical_boxes_have_no_loss_and_no_gradient(measure, fmt):
    boxes = in_format(random_boxes(50), fmt) * np.logspace(-8, 6, 50)[:, None]
    loss, grad = ik.iou_loss_and_grad(boxes, boxes, measure=measure, fmt=fmt)
    assert not loss.any()
    if measure != "iof":  # Shrinking leaves IoF at 1, so its two slopes do not cancel.
        assert abs(grad * abs(boxes).max(1, keepdims=True)).max() < 1e-13


def test_a_small_box_far_from_the_origin_equals_itself():
    box = np.array([[1000, 1000, 1e-5, 1e-5]], np.float32)
    assert ik.iou_matrix(box, box, fmt="xywh") == 1


def test_touching_boxes_take_the_mean_of_both_slopes():
    assert ik.iou_loss_and_grad([0, 0, 1, 1], [1, 0, 2, 1])[1][2] == -0.25


def test_textbook_counter_examples():
    assert ik.iou_paired([0, 0, 1, 1], [2, 2, 3, 3], measure="giou") == pytest.approx(-7 / 9)
    assert ik.iou_paired([0, 0, 2, 2], [1, 1, 3, 3], measure="giou") == pytest.approx(-5 / 63)
    _, grad = ik.iou_loss_and_grad([1, 1, 1, 1], [2, 2, 2, 2], fmt="ltrb", measure="giou")
    np.testing.assert_allclose(grad, -1 / 8)
    _, grad = ik.iou_loss_and_grad([1, 1, 3, 3], [2, 2, 2, 2], fmt="ltrb", form="log")
    assert grad[2] == pytest.approx(4 / 23)
