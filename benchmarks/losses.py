"""A loss and its backward pass in torch, beside torchvision as it is and compiled."""

import inputs
import torch
from harness import Case
from torchvision import ops

import ioukit as ik

TORCHVISION = {
    "giou": ops.generalized_box_iou_loss,
    "diou": ops.distance_box_iou_loss,
    "ciou": ops.complete_box_iou_loss,
}


def formula(pred, target, measure):
    """The loss as users write it for torch.compile: torchvision's masks would break the graph."""
    (x1, y1, x2, y2), (u1, v1, u2, v2) = pred.unbind(-1), target.unbind(-1)
    inter = (x2.minimum(u2) - x1.maximum(u1)).clamp(min=0) * (
        y2.minimum(v2) - y1.maximum(v1)
    ).clamp(min=0)
    union = (x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - inter
    width, height, iou = (
        x2.maximum(u2) - x1.minimum(u1),
        y2.maximum(v2) - y1.minimum(v1),
        inter / union,
    )
    if measure == "giou":
        return (2 - iou - union / (width * height)).mean()
    loss = (
        1
        - iou
        + ((x1 + x2 - u1 - u2) ** 2 + (y1 + y2 - v1 - v2) ** 2) / (4 * (width**2 + height**2))
    )
    if measure == "ciou":
        v = 4 / torch.pi**2 * (((x2 - x1) / (y2 - y1)).atan() - ((u2 - u1) / (v2 - v1)).atan()) ** 2
        loss = loss + (v / (1 - iou + v)).detach() * v
    return loss.mean()


def loss_case(count, measure, over_eager, over_compiled, device="cpu", **options):
    boxes = inputs.boxes(count)
    pred, target = (torch.tensor(x, device=device) for x in (inputs.near(boxes), boxes))
    pred.requires_grad_()
    torch.compiler.reset()
    compiled = torch.compile(formula, fullgraph=True, dynamic=False)

    def step(loss):
        def run():
            pred.grad = None
            (value := loss()).backward()
            return value

        return run

    peers = {
        "torchvision": step(lambda: TORCHVISION[measure](pred, target, "mean")),
        "torch.compile": step(lambda: compiled(pred, target, measure)),
    }
    peers["torch.compile"]()  # Or the harness would take a long compile for a slow peer.
    ours = step(lambda: ik.iou_loss(pred, target, measure=measure, reduction="mean"))
    targets = {"torchvision": over_eager, "torch.compile": over_compiled}
    return Case(
        f"{measure} loss and backward, {count:,} boxes", ours, peers, targets=targets, **options
    )


def cases():
    for measure in TORCHVISION:
        for count, *targets in ((256, 5, 1), (4096, 10, 2), (1_000_000, 30, 5)):
            yield loss_case(count, measure, *targets)
