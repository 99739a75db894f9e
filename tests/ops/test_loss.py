import numpy as np
import pytest
from boxes import LOWEST, MEASURES, random_boxes

import ioukit as ik

PRED, TARGET = random_boxes(21, 1), random_boxes(21, 2)


@pytest.mark.parametrize("pred", [[2, 5, 8, 5], [5, 5, 5, 5]])
def test_flat_predictions_have_a_finite_ciou_gradient(pred):
    loss, grad = ik.iou_loss_and_grad(pred, [0, 0, 10, 10], measure="ciou")
    assert np.isfinite([loss, *grad]).all()
    assert grad[3] < 0 < grad[1]


@pytest.mark.parametrize("measure", MEASURES)
def test_a_speck_equals_itself(measure):
    box = np.float32([0.5, 0.5, 0.5004, 0.5004])
    assert ik.iou_loss(box, box, measure=measure) == 0


@pytest.mark.parametrize("measure", ["giou", "diou", "ciou", "eiou"])
def test_descent_recovers_from_inverted_boxes_and_points(measure):
    pred = np.array([[3.0, 3, -1, -1], [2, 2, 0, 0], [2, 0, 0, 2], [1, 1, 1, 1], [4, 3, 4, 3]])
    target = np.tile([0.0, 0, 2, 2], (5, 1))
    assert (ik.iou_loss(pred, target, measure=measure) >= 1).all()
    for rate in [0.2] * 800 + [0.02] * 100 + [0.002] * 100:
        pred -= rate * ik.iou_loss_and_grad(pred, target, measure=measure)[1]
    assert (ik.iou_paired(pred, target) > 0.95).all()


def test_the_inversion_penalty_is_the_depth_over_the_targets_diagonal():
    assert ik.iou_loss([3, 2, 1, 1], [0, 0, 3, 4]) == pytest.approx(1 + 3 / 5)


@pytest.mark.parametrize("measure", ["iou", "giou", "eiou"])
def test_log_form(measure):
    pred = TARGET + 0.4
    linear, slope = ik.iou_loss_and_grad(pred, TARGET, measure=measure)
    loss, grad = ik.iou_loss_and_grad(pred, TARGET, measure=measure, form="log")
    above_lowest = 1 - linear - LOWEST[measure]
    np.testing.assert_allclose(loss, -np.log(above_lowest / (1 - LOWEST[measure])))
    np.testing.assert_allclose(grad, slope / above_lowest[:, None], atol=1e-14)


def test_the_focal_factor_is_held_constant():
    plain, slope = ik.iou_loss_and_grad(PRED, TARGET, measure="eiou")
    loss, grad = ik.iou_loss_and_grad(PRED, TARGET, measure="eiou", focal_gamma=0.5)
    factor = ik.iou_paired(PRED, TARGET) ** 0.5
    assert (factor == 0).any()
    np.testing.assert_allclose(loss, factor * plain)
    np.testing.assert_allclose(grad, factor[:, None] * slope, atol=1e-14)


@pytest.mark.parametrize("weight", [None, np.arange(21.0)])
@pytest.mark.parametrize(
    "options", [{"reduction": "sum"}, {"reduction": "mean"}, {"reduction": "mean", "normalizer": 4}]
)
def test_reductions(weight, options):
    rows, slopes = ik.iou_loss_and_grad(PRED, TARGET, measure="giou")
    factors = np.ones(21) if weight is None else weight
    if options["reduction"] == "mean":
        factors = factors / options.get("normalizer", factors.sum())
    loss, grad = ik.iou_loss_and_grad(PRED, TARGET, measure="giou", weight=weight, **options)
    assert loss == pytest.approx(rows @ factors)
    np.testing.assert_allclose(grad, slopes * factors[:, None], atol=1e-14)


def test_a_mean_over_nothing_is_zero():
    assert ik.iou_loss([], [], reduction="mean") == 0
    assert ik.iou_loss([[np.nan] * 4], TARGET[:1], reduction="mean", normalizer=0) == 0
    loss, grad = ik.iou_loss_and_grad(PRED, TARGET, weight=np.zeros(21), reduction="mean")
    assert loss == 0
    assert not grad.any()


def test_rows_of_weight_zero_may_hold_anything():
    pred = [[0, 0, 1, 1], [np.nan] * 4, [0, 0, 1e300, 1e300], [0, 0, 1, 1]]
    target = [[0, 0, 2, 2], [0, 0, 1, 1], [0, 0, 1, 1], [5, 5, -np.inf, 0]]
    loss, grad = ik.iou_loss_and_grad(pred, target, measure="giou", weight=[1, 0, 0, 0])
    assert loss.tolist() == [0.75, 0, 0, 0]
    assert grad[0].any()
    assert not grad[1:].any()


def test_only_the_target_is_checked():
    loss, grad = ik.iou_loss_and_grad([[0, 0, np.inf, 1], [0, 0, 1, 1]], [[0, 0, 2, 2]] * 2)
    assert np.isnan([loss[0], *grad[0]]).all()
    assert np.isfinite([loss[1], *grad[1]]).all()
    with pytest.raises(ValueError, match="row 0 of target"):
        ik.iou_loss([[0, 0, 1, 1]], [[8, 8, 2, 2]])


def test_sums_do_not_depend_on_the_threads(threads):
    pred, target = random_boxes(100_001, 1), random_boxes(100_001, 2)
    totals = set()
    for count in (1, 2, 5):
        threads(count)
        totals.add(ik.iou_loss(pred, target, reduction="sum"))
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(ik.iou_loss(pred, target).sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": np.ones((21, 1))}, "one number a box"),
        ({"reduction": "avg"}, "none, sum, mean"),
        ({"normalizer": 2}, "reduction='mean'"),
        ({"focal_gamma": -1}, "from 0 up"),
        ({"form": "ln"}, "linear, log"),
        ({"target": TARGET[0]}, "equal shapes"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        ik.iou_loss(PRED, **{"target": TARGET, **options})
