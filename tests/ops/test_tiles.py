import numpy as np
import pytest
from boxes import in_format
from hypothesis import given
from hypothesis import strategies as st

import ioukit as ik

LEFT, RIGHT = [0, 0, 640, 640], [540, 0, 1180, 640]


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 50), st.data())
def test_windows_cover_the_image_and_overlap_enough(height, width, size, draws):
    overlap = draws.draw(st.integers(0, size - 1))
    windows, covered = (
        ik.sliding_windows((height, width), size, overlap),
        np.zeros((height, width), bool),
    )
    for x1, y1, x2, y2 in windows:
        assert (
            covered[y1:y2, x1:x2].shape
            == (y2 - y1, x2 - x1)
            == (min(size, height), min(size, width))
        )
        covered[y1:y2, x1:x2] = True
    assert covered.all()
    assert len(np.unique(windows, axis=0)) == len(windows)
    assert (np.diff(np.unique(windows[:, 0])) <= size - overlap).all()


def test_several_sizes():
    windows = ik.sliding_windows((4, 8), size=[4, (2, 8), 100, 200], overlap=0.5)
    assert (windows[:, 2:] - windows[:, :2]).tolist() == [[4, 4]] * 3 + [[8, 2]] * 3 + [[8, 4]]
    with pytest.raises(ValueError, match="less than the window"):
        ik.sliding_windows((100, 100), size=10, overlap=10)


@pytest.mark.parametrize("fmt", ["xyxy", "cxcywh"])
def test_pieces_join_and_a_nested_object_survives(fmt):
    boxes = np.array(
        [[300.0, 100, 640, 200], [0, 100, 360, 200], [560, 120, 600, 160], [20, 120, 60, 160]]
    )
    merged = ik.merge_tiles(
        in_format(boxes, fmt), [0.8, 0.9, 0.6, 0.7], [LEFT, RIGHT] * 2, groups=["a"] * 4, fmt=fmt
    )
    np.testing.assert_array_equal(
        merged.boxes, in_format(np.array([[300, 100, 900, 200], [560, 120, 600, 160]]), fmt)
    )
    assert (merged.scores.tolist(), merged.groups.tolist()) == ([0.9, 0.7], ["a", "a"])


@given(st.integers(0, 10**6), st.sampled_from([0, 30, 100]), st.sampled_from([200, [200, 450]]))
def test_perfect_pieces_give_back_the_objects(either_route, seed, overlap, size):
    rng, objects = np.random.default_rng(seed), []
    for _ in range(60):
        corner = rng.integers(0, 750, 2)
        box = np.r_[corner, corner + rng.integers(10, rng.choice([40, 250]), 2)]
        if not objects or not ik.iou_paired(objects, box + np.array([-9, -9, 9, 9])).any():
            objects.append(box)
    windows = ik.sliding_windows((1000, 1000), size, overlap)
    pieces = np.clip(
        np.array(objects)[:, None], np.tile(windows[:, :2], 2), np.tile(windows[:, 2:], 2)
    )
    which, tile = np.nonzero((pieces[..., 2:] > pieces[..., :2]).all(-1))
    local = pieces[which, tile] - np.tile(windows[tile, :2], 2)
    merged = ik.merge_tiles(local, rng.random(len(tile)), windows[tile])
    assert sorted(merged.boxes.tolist()) == sorted(np.array(objects).tolist())


def test_groups_stay_apart_and_duplicates_in_a_window_go():
    boxes = [[560, 10, 600, 50], [561, 10, 600, 50], [20, 10, 60, 50]]
    merged = ik.merge_tiles(boxes, [0.9, 0.8, 0.7], [LEFT, LEFT, RIGHT], groups=[1, 1, 2])
    assert (merged.boxes.tolist(), merged.groups.tolist()) == ([[560, 10, 600, 50]] * 2, [1, 2])
    assert ik.merge_tiles([], [], []).boxes.shape == (0, 4)


def test_image_coordinates_are_refused():
    with pytest.raises(ValueError, match=r"row 0 .* window coordinates"):
        ik.merge_tiles([[540, 100, 900, 200]], [1], [RIGHT])
    with pytest.raises(ValueError, match="tile_of_box"):
        ik.merge_tiles([[0, 0, 1, 1]], [1], [LEFT, RIGHT])


def test_small_objects_on_either_side_of_a_seam_stay_apart():
    windows = [[0, 0, 640, 640], [640, 0, 1280, 640]]
    assert (
        len(ik.merge_tiles([[634, 100, 638, 104], [2, 100, 6, 104]], [0.9, 0.8], windows).boxes)
        == 2
    )
