import inspect

import pytest
from boxes import random_boxes

torch = pytest.importorskip("torch")
theirs = pytest.importorskip("torchvision.ops")

from ioukit.compat import torchvision as ours  # noqa: E402

MATRICES = ["box_iou", "generalized_box_iou", "distance_box_iou", "complete_box_iou"]
LOSSES = [f"{name}_loss" for name in MATRICES[1:]]
FORMATS = ["xyxy", "xywh", "cxcywh"]


def boxes(seed, dtype):
    return torch.tensor(10 * random_boxes(12, seed) + 200).to(dtype)


@pytest.mark.parametrize(
    "name", [*MATRICES, *LOSSES, "box_area", "box_convert", "nms", "batched_nms"]
)
def test_signatures(name):
    def parameters(module):
        return [
            (p.name, p.default)
            for p in inspect.signature(getattr(module, name)).parameters.values()
        ]

    assert parameters(ours) == parameters(theirs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
def test_results_and_their_types(dtype):
    a, b = boxes(1, dtype), boxes(2, dtype)
    calls = [(name, a, b) for name in MATRICES]
    calls += [
        (name, a, other, how) for name in LOSSES for other, how in ((b, "none"), (b[0], "mean"))
    ]
    calls += [("box_area", a, fmt) for fmt in FORMATS] + [("box_iou", a, b, fmt) for fmt in FORMATS]
    calls += [("box_convert", a, source, to) for source in FORMATS for to in FORMATS]
    for name, *arguments in calls:
        torch.testing.assert_close(
            getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments), atol=1e-5, rtol=1e-5
        )


def test_boxes_are_not_checked():
    bad = torch.tensor([[8.0, 8, 2, 2]])
    assert ours.box_iou(bad, bad) == 0


@pytest.mark.parametrize("threshold", [0, 0.3, 0.7])
def test_nms_even_on_the_threshold_and_on_bad_boxes(threshold):
    odd = [[0, 0, 10, 10], [0, 0, 10, 3], [0, 0, 10, 7], [8, 8, 2, 2], [0, 0, float("nan"), 5]]
    a = torch.cat([torch.tensor(odd), boxes(1, torch.float32)])
    scores, labels = torch.linspace(1, 0, len(a)), torch.arange(len(a)) % 2
    assert torch.equal(ours.nms(a, scores, threshold), theirs.nms(a, scores, threshold))
    arguments = a[5:], scores[5:], labels[5:], threshold
    assert torch.equal(ours.batched_nms(*arguments), theirs.batched_nms(*arguments))


def test_rotated_formats():
    turned = torch.cat([boxes(1, torch.float64), torch.linspace(-170, 170, 12)[:, None]], 1)
    names = ["cxcywhr", "xywhr", "xyxyxyxy"]
    for source in names:
        a = theirs.box_convert(turned, "cxcywhr", source)
        for to in names:
            torch.testing.assert_close(
                ours.box_convert(a, source, to), theirs.box_convert(a, source, to)
            )
        torch.testing.assert_close(
            ours.box_iou(a[:6], a[6:], source).float(),
            theirs.box_iou(a[:6], a[6:], source).float(),
            atol=1e-4,
            rtol=0,
        )
