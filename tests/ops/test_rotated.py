import os

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rotated_sets import FMT, by_shapely, corners, exact_iou, hard_pairs, near_origin, turned_boxes

import ioukit as ik

LOSSES = ["iou", "giou", "diou", "probiou"]


@pytest.mark.parametrize("fmt", [FMT, "quad"])
def test_hard_pairs_are_exact(fmt):
    a, b = hard_pairs(int(os.environ.get("IOUKIT_TEST_PAIRS", "30000")))
    if fmt == "quad":
        a, b = (corners(boxes).reshape(-1, 8) for boxes in (a, b))
    got, outlines = ik.iou_paired(a, b, fmt=fmt), near_origin(a, b)
    assert ((got >= 0) & (got <= 1)).all()
    assert (ik.iou_paired(a, a, fmt=fmt) == 1).all()
    for row in np.flatnonzero(abs(got - by_shapely("iou", *outlines)) > 1e-9):
        assert got[row] == pytest.approx(exact_iou(outlines[0][row], outlines[1][row]), abs=1e-9)


def test_float32_loses_nothing_but_its_input():
    a, b = (boxes.astype("float32") for boxes in hard_pairs(20_000))
    got = ik.iou_paired(a, b, fmt=FMT)
    assert got.dtype == "float32"
    np.testing.assert_allclose(
        got, ik.iou_paired(a.astype(float), b.astype(float), fmt=FMT), atol=1e-7
    )


@pytest.mark.parametrize("measure", ["iou", "iof", "ios", "giou", "diou"])
def test_quadrilaterals_of_any_winding_and_shape(measure):
    points = np.random.default_rng(0).integers(0, 9, (3000, 4, 2)).astype(float)
    points = points[shapely.is_valid(shapely.polygons(points))]
    first, second = points[:500], points[500:1000]
    got = ik.iou_paired(first.reshape(-1, 8), second.reshape(-1, 8), fmt="quad", measure=measure)
    np.testing.assert_allclose(got, by_shapely(measure, first, second), atol=1e-13)


def probiou(a, b):
    def covariance(box):
        c, s = np.cos(np.radians(box[4])), np.sin(np.radians(box[4]))
        return (
            np.array([[c, -s], [s, c]]) @ np.diag(box[2:4] ** 2 / 12) @ np.array([[c, s], [-s, c]])
        )

    mean, d = (covariance(a) + covariance(b)) / 2, a[:2] - b[:2]
    distance = (
        d @ np.linalg.solve(mean, d) / 8
        + np.log(np.linalg.det(mean) / (a[2:4].prod() * b[2:4].prod() / 144)) / 2
    )
    return 1 - np.sqrt(1 - np.exp(-distance))


def reference(measure, a, b):
    return (
        np.array(list(map(probiou, a, b)))
        if measure == "probiou"
        else by_shapely(measure, corners(a), corners(b))
    )


@pytest.mark.parametrize("measure", LOSSES)
def test_values_and_gradients_on_every_back_end(backend, measure):
    if (
        backend.name in ("jax", "triton")
        and measure == "giou"
        and "IOUKIT_TEST_SLOW" not in os.environ
    ):
        pytest.skip("takes half a minute: set IOUKIT_TEST_SLOW")
    a, b = turned_boxes(24, 1), turned_boxes(24, 2)
    a[:8, 4] = b[:8, 4] + [0, 0, 0, 0, 90, 90, 180, -90]  # Parallel edges.
    x, y = backend.array(a), backend.array(b)
    loss, grad = map(backend.numpy, ik.iou_loss_and_grad(x, y, fmt=FMT, measure=measure))
    np.testing.assert_allclose(1 - loss, reference(measure, a, b), atol=1e-12)
    steps = 1e-6 * np.eye(5)
    want = (
        np.stack(
            [reference(measure, a - step, b) - reference(measure, a + step, b) for step in steps], 1
        )
        / 2e-6
    )
    smooth = slice(8 if measure == "giou" else 0, None)  # The hull has a kink at parallel edges.
    np.testing.assert_allclose(grad[smooth], want[smooth], atol=1e-7)
    assert not backend.numpy(ik.iou_loss_and_grad(x, x, fmt=FMT, measure=measure)[0]).any()
    if backend.gradients and measure == ("probiou" if backend.name == "jax" else "iou"):
        (in_b,) = backend.gradients(
            lambda y: ik.iou_matrix(x, y, fmt=FMT, measure=measure).diagonal(), y
        )
        want = (
            np.stack(
                [
                    reference(measure, a, b + step) - reference(measure, a, b - step)
                    for step in steps
                ],
                1,
            )
            / 2e-6
        )
        np.testing.assert_allclose(backend.numpy(in_b), want, atol=1e-7)


def test_quadrilaterals_with_upright_sides_have_exact_gradients():
    a, b = np.array([0.0, 0, 4, 0, 4, 3, 0, 3]), np.array([1.0, 1, 6, 1, 6, 5, 1, 5])
    want = [
        ik.iou_loss(a + step, b, fmt="quad") - ik.iou_loss(a - step, b, fmt="quad")
        for step in 1e-6 * np.eye(8)
    ]
    np.testing.assert_allclose(
        ik.iou_loss_and_grad(a, b, fmt="quad")[1], np.array(want) / 2e-6, atol=1e-8
    )


@pytest.mark.parametrize("measure", LOSSES)
def test_awkward_pairs_have_finite_gradients_and_equal_ones_none(measure):
    a, b = hard_pairs(20_000)
    a[::3, 2:4] *= np.random.default_rng(0).choice([0, -1, 1], (len(a[::3]), 2))
    assert all(
        np.isfinite(result).all() for result in ik.iou_loss_and_grad(a, b, fmt=FMT, measure=measure)
    )
    same = turned_boxes(100)
    np.testing.assert_allclose(
        ik.iou_loss_and_grad(same, same, fmt=FMT, measure=measure)[1], 0, atol=1e-12
    )


def test_descent_fits_a_rotated_box_from_afar():
    pred, target = (
        np.array([[3.0, 2, 1, 1, 0.1], [-3, 1, -1, 0.5, 1]]),
        np.array([[0, 0, 2, 0.7, 0.6]] * 2),
    )
    for rate in [0.3] * 500 + [0.03] * 300 + [0.003] * 200:
        pred -= rate * ik.iou_loss_and_grad(pred, target, fmt="cxcywh_rad_cw", measure="giou")[1]
    assert (ik.iou_paired(pred, target, fmt="cxcywh_rad_cw") > 0.97).all()


def test_cases_that_other_tools_get_wrong():
    assert ik.iou_paired([503, 606, 64, 237, 58], [503, 606, 237, 64, 148], fmt=FMT) == 1
    assert ik.iou_matrix([[175, 813, 111, 11, 83]], [[175, 813, 111, 11, 83]], fmt=FMT) == 1
    for unit, angle in (("deg", 30), ("rad", np.pi / 6)):
        for way, want in (("cw", 0.323583), ("ccw", 0.102279)):
            assert ik.iou_paired(
                [0, 0, 8, 2, angle], [2, 1, 6, 2, 0], fmt=f"cxcywh_{unit}_{way}"
            ) == pytest.approx(want, abs=1e-6)


def test_what_is_not_available_says_so():
    square = [0, 0, 1, 0, 1, 1, 0, 1]
    with pytest.raises(ValueError, match=r"row 1 of a .* sides cross"):
        ik.iou_paired([square, [0, 0, 1, 1, 1, 0, 0, 1]], square, fmt="quad")
    with pytest.raises(ValueError, match="choose from iou, giou, diou, probiou, iof, ios"):
        ik.iou_paired(square, square, fmt="quad", measure="ciou")
    with pytest.raises(ValueError, match="use nms"):
        ik.fuse_boxes([square], [1], fmt="quad")


def test_conversions():
    boxes = turned_boxes(50)
    boxes[:, 4] = boxes[:, 4].clip(-179, 179)
    quads = ik.convert_boxes(boxes, FMT, "quad")
    np.testing.assert_allclose(quads, corners(boxes).reshape(-1, 8), atol=1e-13)
    np.testing.assert_allclose(ik.convert_boxes(quads, "quad", FMT), boxes, atol=1e-12)
    np.testing.assert_allclose(
        ik.convert_boxes(boxes, FMT, "cxcywh_rad_ccw")[:, 4], -np.radians(boxes[:, 4])
    )
    np.testing.assert_allclose(
        ik.convert_boxes(boxes, FMT, "xyxy"),
        shapely.bounds(shapely.polygons(corners(boxes))),
        atol=1e-13,
    )
    assert ik.convert_boxes([0, 0, 4, 2], "xyxy", FMT).tolist() == [2, 1, 4, 2, 0]
    kite = [0, 0, 4, 1, 9, 0, 4, -1]
    assert ik.convert_boxes(kite, "quad", FMT)[2:4].prod() == pytest.approx(
        shapely.oriented_envelope(shapely.polygons(np.reshape(kite, (4, 2)))).area
    )


@pytest.mark.parametrize(
    ("measure", "fmt", "dtype"),
    [("iou", FMT, "float32"), ("diou", "quad", "float64"), ("probiou", FMT, "float64")],
)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.05, 0.3]))
def test_searches_equal_the_matrix(either_route, measure, fmt, dtype, seed, threshold):
    boxes, threshold = (
        ik.convert_boxes(turned_boxes(90, seed, 80), FMT, fmt).astype(dtype),
        threshold - 0.1 * (measure == "diou"),
    )
    options = {"fmt": fmt, "measure": measure}
    values, keep = ik.iou_matrix(boxes, boxes, **options), []
    np.testing.assert_array_equal(
        ik.iou_sparse(boxes, boxes, threshold, **options)[:2], np.nonzero(values >= threshold)
    )
    for row in range(len(boxes)):
        keep += [row] * (not (values[row, keep] > threshold).any())
    assert ik.nms(boxes, -np.arange(90), threshold, **options).tolist() == keep
    assert ik.match(boxes, boxes[::-1], 0.9, **options).cols.tolist() == list(range(89, -1, -1))


@pytest.mark.parametrize("shape", [(3, 70, 45), (1, 40, 2100)])
@pytest.mark.parametrize("extent", [30, 300])
def test_sparse_and_crowded_matrices_agree_with_shapely(shape, extent):
    batches, rows, columns = shape
    a, b = (turned_boxes(batches * n, n, extent).reshape(batches, n, 5) for n in (rows, columns))
    values = ik.iou_matrix(a, b, fmt=FMT)
    picks = np.random.default_rng(0).permutation(values.size)[:9000]
    batch, i, j = np.unravel_index(picks, shape)
    want = reference("iou", a[batch, i], b[batch, j])
    assert 0 < want.astype(bool).mean() < 1
    np.testing.assert_allclose(values[batch, i, j], want, atol=1e-12)


def test_nms_on_every_back_end(backend):
    boxes, scores = turned_boxes(200, 3, 60), np.arange(200.0)
    assert (
        backend.numpy(ik.nms(backend.array(boxes), backend.array(scores), 0.2, fmt=FMT)).tolist()
        == ik.nms(boxes, scores, 0.2, fmt=FMT).tolist()
    )


@pytest.mark.parametrize("fmt", [FMT, "quad"])
def test_tiles_join_pieces_and_keep_close_neighbours(fmt):
    way = np.array([np.cos(np.pi / 6), np.sin(np.pi / 6)])
    pieces = [[*(np.array([590, 300]) + way * shift), 250, 20, 30] for shift in (-75, 75)]
    boxes = (
        np.array([pieces[0], pieces[1], [580, 100, 80, 8, 45], [595, 100, 80, 8, 45]])
        - [[0] * 5, [540, 0, 0, 0, 0]] * 2
    )
    merged = ik.merge_tiles(
        ik.convert_boxes(boxes, FMT, fmt),
        [0.9, 0.8, 0.7, 0.6],
        [[0, 0, 640, 640], [540, 0, 1180, 640]] * 2,
        fmt=fmt,
    )
    want = [[590, 300, 400, 20, 30], [580, 100, 80, 8, 45], [595, 100, 80, 8, 45]]
    np.testing.assert_allclose(ik.convert_boxes(merged.boxes, fmt, FMT), want, atol=1e-9)
