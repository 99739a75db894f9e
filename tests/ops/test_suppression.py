import json

import numpy as np
import pytest
from backends import device_of
from boxes import MEASURES, in_format, mixed_boxes, random_boxes, thresholds
from hypothesis import given
from hypothesis import strategies as st

import ioukit as ik

SEEDS = st.integers(0, 10**6)


def scene(seed, count=None):
    rng = np.random.default_rng(seed)
    count = rng.integers(0, 150) if count is None else count
    return (
        mixed_boxes(count, seed),
        rng.integers(1, 30, count) / 30,
        rng.integers(0, rng.integers(1, 5), count) * 10**6,
    )


def brute_nms(values, scores, groups, threshold):
    keep = []
    for row in np.argsort(-scores, kind="stable"):
        if not (
            (values[row, keep] > values.dtype.type(threshold)) & (groups[keep] == groups[row])
        ).any():
            keep.append(row)
    return keep


@pytest.mark.parametrize("measure", MEASURES)
@given(SEEDS, st.data(), st.sampled_from([None, 0, 3, 40]), st.sampled_from([None, 0.5]))
def test_nms_equals_brute_force(either_route, measure, seed, draws, max_keep, floor):
    (boxes, scores, groups), threshold = scene(seed), draws.draw(thresholds(measure))
    want = brute_nms(ik.iou_matrix(boxes, boxes, measure=measure), scores, groups, threshold)
    want = [row for row in want if floor is None or scores[row] >= floor][:max_keep]
    options = {
        "groups": groups if groups.any() else None,
        "max_keep": max_keep,
        "score_threshold": floor,
    }
    assert ik.nms(boxes, scores, threshold, measure=measure, **options).tolist() == want


@pytest.mark.parametrize(
    ("measure", "fmt", "dtype"),
    [("iou", "xyxy", "float32"), ("ciou", "cxcywh", "float32"), ("iof", "xywh", "float64")],
)
def test_every_back_end_keeps_the_same_boxes(backend, measure, fmt, dtype):
    for seed, count in enumerate(
        [0, 1, 300, *{"numpy": [4200], "cuda": [2500, 9000]}.get(backend.name, [])]
    ):
        boxes, scores, groups = scene(seed, count)
        boxes = in_format(boxes / 3, fmt).astype(dtype)
        values = ik.iou_matrix(boxes, boxes, measure=measure, fmt=fmt)
        arrays, options = (
            (backend.array(boxes), backend.array(scores), 0.3),
            {"measure": measure, "fmt": fmt},
        )
        keep = ik.nms(*arrays, **options)
        assert device_of(keep) == device_of(arrays[0])
        assert backend.numpy(keep).tolist() == brute_nms(values, scores, 0 * groups, 0.3)
        keep = ik.nms(
            *arrays, groups=backend.array(groups), score_threshold=0.2, max_keep=150, **options
        )
        assert (
            backend.numpy(keep).tolist()
            == [k for k in brute_nms(values, scores, groups, 0.3) if scores[k] >= 0.2][:150]
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(SEEDS, st.integers(1, 420))
def test_few_scores_are_ranked_like_a_stable_sort(dtype, seed, count):
    choices = np.array([-np.inf, -1, -0.0, 0, 0.5, 0.75, np.inf], dtype)
    scores = np.random.default_rng(seed).choice(choices, 2 * count)[::2]
    apart = (np.arange(count)[:, None] * 2 + [0, 0, 1, 1]).astype(dtype)
    assert ik.nms(apart, scores).tolist() == np.argsort(-scores, kind="stable").tolist()


def test_inputs_that_other_tools_get_wrong(backend):
    tied = backend.array([[0.0, 0, 10, 10], [1, 0, 11, 10], [0, 1, 10, 11]])
    assert backend.numpy(ik.nms(tied, backend.array([1.0, 1, 1]))).tolist() == [0]
    boxes, scores = (
        np.float32([[10, 10, 14, 14], [10, 10, 14, 14], [0, 0, 4000, 4000]]),
        np.float32([0.9, 0.8, 0.7]),
    )
    keep = ik.nms(
        backend.array(boxes), backend.array(scores), groups=backend.array([100000, 100000, 0])
    )
    assert backend.numpy(keep).tolist() == [0, 2]
    with pytest.raises(ValueError, match="row 1 of scores is nan"):
        ik.nms(backend.array(boxes), backend.array(np.float32([0.9, np.nan, 0.7])))
    boxes[2, 0] = np.nan
    with pytest.raises(ValueError, match="row 2 of boxes"):
        ik.nms(backend.array(boxes), backend.array(scores))


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7])
def test_real_faces(data, threshold):
    x, y, size, scores = np.loadtxt(data / "nms-faces" / "detections.txt", delimiter=",").T
    want = json.loads((data / "nms-faces" / "expected.json").read_text())[f"iou={threshold}"][
        "keep"
    ]
    assert ik.nms(np.stack([x, y, x + size, y + size], 1), scores, threshold).tolist() == want


@pytest.mark.parametrize(("count", "extent"), [(300, 100), (5000, 100), (12000, 2000)])
def test_random_input_gives_torchvisions_boxes(device, count, extent):
    import torch
    from torchvision import ops

    boxes = torch.tensor(random_boxes(count, count, extent), dtype=torch.float32)
    scores = torch.tensor(np.random.default_rng(0).permutation(count), dtype=torch.float32)
    assert torch.equal(
        ik.nms(boxes.to(device), scores.to(device), 0.45).cpu(), ops.nms(boxes, scores, 0.45)
    )


@pytest.mark.parametrize(
    ("method", "measure"),
    [("gaussian", "iou"), ("linear", "iou"), ("gaussian", "nwd"), ("linear", "giou")],
)
@given(SEEDS, st.sampled_from([0, 0.2]))
def test_soft_nms_equals_brute_force(method, measure, seed, floor):
    boxes, scores, groups = scene(seed)
    scores = scores + np.random.default_rng(seed).random(len(scores)) / 100
    overlap = ik.iou_matrix(boxes, boxes, measure=measure).clip(0) * (groups[:, None] == groups)
    factor = (
        np.exp(-(overlap**2) / 0.4)
        if method == "gaussian"
        else np.where(overlap > 0.3, 1 - overlap, 1)
    )
    left, want = dict(enumerate(scores)), {}
    while left := {row: score for row, score in left.items() if score >= floor}:
        best = max(left, key=left.get)
        want[best] = left.pop(best)
        left = {row: score * factor[row, best] for row, score in left.items()}
    keep, lowered = ik.soft_nms(
        boxes,
        scores,
        method=method,
        sigma=0.4,
        groups=groups,
        score_threshold=floor,
        measure=measure,
    )
    assert keep.tolist() == list(want)
    np.testing.assert_allclose(lowered, list(want.values()), rtol=1e-10)


@pytest.mark.parametrize("measure", ["iou", "diou"])
@given(SEEDS, st.sampled_from([0, 0.2, 0.55]))
def test_fusion_equals_brute_force(measure, seed, threshold):
    rng = np.random.default_rng(seed)
    boxes, scores, clusters = random_boxes(80, seed, extent=60), rng.random(80), []
    for row in np.argsort(-scores):
        means = [np.average(boxes[rows], 0, scores[rows]) for rows in clusters]
        values = ik.iou_matrix(boxes[[row]], means, measure=measure)[0]
        if values.max(initial=-1) > threshold:
            clusters[values.argmax()].append(row)
        else:
            clusters.append([row])
    clusters.sort(key=lambda rows: -scores[rows].mean())
    fused = ik.fuse_boxes(boxes, scores, threshold, measure=measure)
    np.testing.assert_allclose(
        fused.boxes, [np.average(boxes[rows], 0, scores[rows]) for rows in clusters]
    )
    np.testing.assert_allclose(fused.scores, [scores[rows].mean() for rows in clusters])


@pytest.mark.parametrize("weights", [None, [2, 1, 0.5]])
def test_fusion_agrees_with_ensemble_boxes(weights):
    reference = pytest.importorskip("ensemble_boxes").weighted_boxes_fusion
    rng = np.random.default_rng(0)
    boxes, scores, labels = (
        (random_boxes(300, sides=(10, 30)) + 15) / 60,
        rng.random(300),
        rng.integers(0, 3, 300),
    )
    want = reference(
        *(np.split(column, 3) for column in (boxes, scores, labels)), weights, 0.55, 0.1
    )
    fused = ik.fuse_boxes(
        boxes,
        scores,
        groups=labels,
        sources=np.arange(300) // 100,
        weights=weights,
        score_threshold=0.1,
    )
    for got, expected in zip(fused, want, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-6)


def test_results_come_back_in_the_callers_library(backend):
    boxes, scores = (
        backend.array(np.float32([[0, 0, 9, 9], [0, 0, 9, 8]])),
        backend.array(np.float32([0.5, 0.4])),
    )
    groups = backend.array([7, 7])
    results = (
        *ik.soft_nms(boxes, scores),
        *ik.fuse_boxes(boxes, scores, groups=groups),
        *ik.match(boxes, boxes),
    )
    results += (
        *ik.iou_sparse(boxes, boxes),
        *ik.merge_tiles(boxes, scores, [[0, 0, 9, 9]] * 2, groups=groups),
    )
    assert {(type(x), device_of(x)) for x in results} == {(type(boxes), device_of(boxes))}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (ik.nms, {"groups": [1]}, "one entry a box"),
        (ik.nms, {"max_keep": -1}, "from 0 up"),
        (ik.soft_nms, {"sigma": 0}, "above 0"),
        (ik.soft_nms, {"scores": [1, -1]}, "at least 0"),
        (ik.fuse_boxes, {"weights": [1, 2]}, "sources"),
        (ik.fuse_boxes, {"weights": [1, 2], "sources": [1, 2]}, "from 0 to 1"),
    ],
)
def test_bad_arguments(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(random_boxes(2), **{"scores": [1, 1], **options})
