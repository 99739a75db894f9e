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


@pytest.mark.parametrize("name", [*MATRICES, *LOSSES, "box_area", "box_convert"])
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
