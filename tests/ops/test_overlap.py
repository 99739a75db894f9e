import numpy as np
import pytest
from boxes import in_format, naive_matrix, random_boxes
from hypothesis import given
from hypothesis import strategies as st

import ioukit as ik


@given(st.integers(0, 20), st.integers(0, 40), st.sampled_from(["float32", "float64"]))
def test_matrix_of_any_shape(rows, columns, dtype):
    a, b = random_boxes(rows, 1).astype(dtype), random_boxes(columns, 2).astype(dtype)
    values = ik.iou_matrix(a, b, measure="giou")
    assert values.dtype == dtype
    np.testing.assert_allclose(values, naive_matrix("giou", a, b), atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 5003), (7, 2049), (5003, 3), (701, 903), (100_003, 5)])
def test_large_matrices_equal_paired_values_on_any_number_of_threads(shape, threads):
    a, b = random_boxes(shape[0], 1), random_boxes(shape[1], 2)
    want = ik.iou_paired(*np.broadcast_arrays(a[:, None], b[None]), measure="giou")
    for count in (1, 3):
        threads(count)
        np.testing.assert_array_equal(ik.iou_matrix(a, b, measure="giou"), want)


def test_batch_axes_broadcast():
    a, b = random_boxes(30, 1).reshape(2, 3, 5, 4), random_boxes(21, 2).reshape(3, 7, 4)
    values = ik.iou_matrix(a, b)
    assert values.shape == (2, 3, 5, 7)
    for i, j in np.ndindex(2, 3):
        np.testing.assert_allclose(values[i, j], naive_matrix("iou", a[i, j], b[j]), atol=1e-14)
    with pytest.raises(ValueError, match="do not broadcast"):
        ik.iou_matrix(a, b[:2])


def test_any_memory_layout_works_and_is_left_alone():
    a, b = random_boxes(9, 1), random_boxes(9, 2)
    want = ik.iou_matrix(a, b)
    frozen = a.copy()
    frozen.flags.writeable = False
    wide = np.hstack([a, a])
    for same in (
        frozen,
        np.asfortranarray(a),
        wide[:, :4],
        a.astype(">f8"),
        a.tolist(),
        a[::-1].copy()[::-1],
    ):
        np.testing.assert_array_equal(ik.iou_matrix(same, b), want)
        np.testing.assert_array_equal(ik.iou_paired(same, b), want.diagonal())
        np.testing.assert_array_equal(same, a)


@pytest.mark.parametrize(
    ("a", "b", "dtype", "want", "result_type"),
    [
        ([0, 0, 300, 300], [0, 0, 300, 400], "float16", 0.75, "float32"),
        ([0, 0, 10, 10], [200, 200, 250, 250], "uint8", 0, "float64"),
        ([0, 0, 50000, 50000], [0, 0, 50000, 100000], "int32", 0.5, "float64"),
        ([3, 3, 3, 3], [3, 3, 3, 3], "float32", 0, "float32"),
        ([0.1, 0.1, 0.2, 0.2], [0.3, 0.3, 0.4, 0.4], "float64", 0, "float64"),
    ],
)
def test_pairs_that_other_tools_get_wrong(a, b, dtype, want, result_type):
    for function in (ik.iou_paired, ik.iou_matrix):
        value = function(np.array([a], dtype), np.array([b], dtype))
        assert (value.item(), value.dtype) == (want, result_type)


def test_empty_input_keeps_its_shape():
    assert ik.iou_matrix([], random_boxes(3)).shape == (0, 3)
    assert ik.iou_matrix(np.zeros((2, 5, 4)), np.empty((2, 0, 4))).shape == (2, 5, 0)
    assert ik.iou_paired([], [0, 0, 1, 1]).shape == (0,)
    assert ik.convert_boxes([], "xywh", "xyxy").shape == (0, 4)


@pytest.mark.parametrize("function", [ik.iou_paired, ik.iou_matrix])
def test_bad_boxes_are_named(function):
    good, bad = np.array([[0.0, 0, 5, 5]] * 2), np.array([[0.0, 0, 5, 5], [8, 8, 2, 2]])
    function(good, good)
    with pytest.raises(ValueError, match=r"row 1 of b is \[8, 8, 2, 2\].*fmt='xywh'"):
        function(good, bad)
    bad[1, 2] = np.inf
    with pytest.raises(ValueError, match=r"row \(0, 1\) of a.*not finite"):
        function(bad[None], good[None])


def test_unchecked_boxes_affect_only_their_own_pairs():
    a = [[0, 0, 2, 2], [2, 2, 0, 0], [0, 0, np.nan, 2], [0, 0, np.inf, 2]]
    want = [1, 0, np.nan, np.nan]
    np.testing.assert_array_equal(ik.iou_paired(a, a[0], check=False), want)
    np.testing.assert_array_equal(ik.iou_matrix(a, a[:1], check=False)[:, 0], want)
    np.testing.assert_array_equal(ik.iou_matrix(a[:1], a, check=False)[0], want)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "GIoU"}, "choose from iou, giou"),
        ({"fmt": "xywhr"}, "cxcywh_rad_cw"),
        ({"fmt": "ltrb"}, "iou_paired"),
        ({"fmt": "corners"}, "choose from xyxy"),
    ],
)
def test_unknown_options_list_the_choices(options, message):
    with pytest.raises(ValueError, match=message):
        ik.iou_matrix(random_boxes(2), random_boxes(2), **options)


def test_wrong_shapes_and_types_are_refused():
    ik.iou_matrix(random_boxes(2), random_boxes(2))
    with pytest.raises(ValueError, match=r"\(2, 3\)"):
        ik.iou_matrix(random_boxes(2), np.zeros((2, 3)))
    with pytest.raises(ValueError, match="iou_matrix"):
        ik.iou_paired(random_boxes(2), random_boxes(3))
    with pytest.raises(TypeError, match="real numbers"):
        ik.iou_paired(["0", "0", "1", "1"], [0, 0, 1, 1])
    with pytest.raises(TypeError, match="no parameters"):
        ik.Measure("iou", scale=2)


def test_is_hit_keeps_the_threshold_itself():
    a, b = np.float32([0, 0, 7, 10]), np.float32([0, 0, 10, 10])
    assert ik.is_hit(a, b, iou_threshold=0.7)
    assert not ik.is_hit(a, b, iou_threshold=0.71)
    assert ik.is_hit([0, 0, 1, 1], [2, 2, 3, 3], iou_threshold=-0.8, measure="giou")
    with pytest.raises(ValueError, match="from 0 to 1"):
        ik.is_hit(a, b, iou_threshold=50)


@pytest.mark.parametrize("to_fmt", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize("from_fmt", ["xyxy", "xywh", "cxcywh"])
def test_conversion(from_fmt, to_fmt):
    boxes = random_boxes(22).reshape(2, 11, 4)
    converted = ik.convert_boxes(in_format(boxes, from_fmt), from_fmt=from_fmt, to_fmt=to_fmt)
    np.testing.assert_allclose(converted, in_format(boxes, to_fmt), atol=1e-13)
    with pytest.raises(ValueError, match="row 0"):
        ik.convert_boxes([[0, 0, -1, 1]], from_fmt, to_fmt)
