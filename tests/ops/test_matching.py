import numpy as np
import pytest
from boxes import LOWEST, MEASURES, in_format, mixed_boxes, random_boxes, thresholds
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import ioukit as ik

SEEDS, COUNTS = st.integers(0, 10**6), st.integers(0, 120)


def assert_same_pairs(a, b, threshold, **options):
    values = ik.iou_matrix(a, b, **options)
    rows, cols = np.nonzero(values >= values.dtype.type(threshold))
    for got, want in zip(
        ik.iou_sparse(a, b, threshold, **options), (rows, cols, values[rows, cols]), strict=True
    ):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("measure", MEASURES)
@given(SEEDS, COUNTS, COUNTS, st.data())
def test_sparse_equals_the_matrix(either_route, measure, seed, height, width, draws):
    boxes = mixed_boxes(height + width, seed)
    assert_same_pairs(
        boxes[:height], boxes[height:], draws.draw(thresholds(measure)), measure=measure
    )


@pytest.mark.parametrize("fmt", ["xyxy", "cxcywh"])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_rounding_never_hides_a_pair(fmt, shift):
    boxes = in_format(mixed_boxes(3000, 5) / 7 + shift, fmt).astype("float32")
    for threshold in (1e-9, 0.5, 1):
        assert_same_pairs(boxes, boxes, threshold, fmt=fmt)


def test_a_few_huge_boxes_among_many_tiny_ones():
    tiny = random_boxes(200_000, extent=1e5, sides=(1, 2))
    boxes = np.vstack([tiny, random_boxes(20, sides=(1e5, 1e9))])
    pairs = ik.iou_sparse(boxes, boxes, 0.99)
    assert (pairs.rows == pairs.cols).sum() == len(boxes)
    assert len(ik.match(boxes, boxes[::-1]).rows) == len(boxes)


def test_a_result_too_large_for_memory_is_refused():
    boxes = np.tile(np.float32([0, 0, 1, 1]), (1_000_000, 1))
    with pytest.raises(MemoryError, match="raise iou_threshold"):
        ik.iou_sparse(boxes, boxes)
    with pytest.raises(MemoryError, match="larger size"):
        ik.sliding_windows((10**7, 10**7), size=2)


def assert_optimal(a, b, threshold, measure="iou"):
    values, m = ik.iou_matrix(a, b, measure=measure), ik.match(a, b, threshold, measure=measure)
    weights = np.where(values >= threshold, values - (LOWEST[measure] if threshold < 0 else 0), 0)
    assert weights[m.rows, m.cols].sum() == pytest.approx(
        weights[linear_sum_assignment(-weights)].sum(), abs=1e-9
    )
    np.testing.assert_array_equal(m.values, values[m.rows, m.cols])
    assert (m.values >= threshold).all()
    assert sorted([*m.rows, *m.unmatched_rows]) == list(range(len(a)))
    assert sorted([*m.cols, *m.unmatched_cols]) == list(range(len(b)))


@pytest.mark.parametrize("measure", ["iou", "giou"])
@given(SEEDS, COUNTS, COUNTS, st.data())
def test_optimal_matching_has_the_largest_total(either_route, measure, seed, height, width, draws):
    boxes = mixed_boxes(height + width, seed)
    assert_optimal(boxes[:height], boxes[height:], draws.draw(thresholds(measure)), measure)


@pytest.mark.parametrize("extent", [150, 400])
def test_optimal_matching_of_large_tangles(extent):
    assert_optimal(
        random_boxes(1500, 1, extent, (15, 20)), random_boxes(1400, 2, extent, (15, 20)), 0.2
    )


@given(SEEDS, COUNTS, COUNTS)
def test_greedy_matching_equals_brute_force(either_route, seed, height, width):
    a, b = np.split(mixed_boxes(height + width, seed), [height])
    values, want = ik.iou_matrix(a, b), []
    while values.size and values.max() >= 0.2:
        row, col = np.unravel_index(values.argmax(), values.shape)
        want.append((row, col))
        values[row], values[:, col] = -1, -1
    m = ik.match(a, b, 0.2, method="greedy")
    assert list(zip(m.rows, m.cols, strict=True)) == sorted(want)


def test_cases_that_other_tools_get_wrong(either_route):
    def at(*xs):
        return [[x, 0, x + 10, 10] for x in xs]

    m = ik.match(at(0, 10), at(4.5, -5.5), iou_threshold=0.3)
    assert (m.rows.tolist(), m.cols.tolist(), m.values.round(3).tolist()) == ([0], [0], [0.379])
    assert len(ik.match(at(0, 5), at(1, -3), iou_threshold=0.3).rows) == 2
    assert len(ik.match(at(0, 5), at(1, -3), iou_threshold=0.3, method="greedy").rows) == 1
    assert ik.match(at(0, 0, 0), at(4, 0)).rows.tolist() == [0]
    assert ik.match(at(0, 0, 0), at(0)).rows.tolist() == [0]
    assert ik.match(at(4, 2), at(0, 0)).cols.tolist() == [0]
    assert ik.match(at(0, 0, 0), at(0, 0)).rows.tolist() == [0, 1]


@pytest.mark.parametrize(("sequence", "want"), [("TUD-Campus", 264), ("TUD-Stadtmitte", 891)])
def test_real_tracking_frames(data, sequence, want):
    found, truth = (
        np.loadtxt(data / "mot15" / sequence / name, delimiter=",")
        for name in ("det.txt", "gt.txt")
    )
    frames = [
        [table[table[:, 0] == frame, 2:6] for table in (found, truth)]
        for frame in np.unique(truth[:, 0])
    ]
    assert sum(len(ik.match(*frame, fmt="xywh").rows) for frame in frames) == want
