"""The regression simulation on torchvision's losses and torch's autograd."""

import functools

import torch
from torchvision import ops

from ioukit._ops.simulation import RATES


def final_errors(loss, starts, targets, adam=False):
    box, target = (
        torch.tensor(starts.reshape(-1, 4), requires_grad=True),
        torch.tensor(targets.reshape(-1, 4)),
    )
    optimizer, goal = torch.optim.Adam([box]), ops.box_convert(target, "cxcywh", "xyxy")
    for rate in RATES:
        corners = ops.box_convert(box, "cxcywh", "xyxy")
        diou_loss, iou = ops.diou_loss._diou_iou_loss(corners, goal, 1e-12)
        enclosing = corners[:, 2:].maximum(goal[:, 2:]) - corners[:, :2].minimum(goal[:, :2])
        losses = {
            "iou": lambda iou=iou: 1 - iou,
            "giou": functools.partial(ops.generalized_box_iou_loss, corners, goal),
            "diou": diou_loss.clone,
            "ciou": functools.partial(ops.complete_box_iou_loss, corners, goal),
            "eiou": lambda d=diou_loss, e=enclosing: (
                d + ((box[:, 2:] - target[:, 2:]) / e).square().sum(1)
            ),
        }
        (box.grad,) = torch.autograd.grad(losses[loss]().sum(), box)
        if adam:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        else:
            box.data -= rate * (2 - iou.detach()[:, None]) * box.grad
    return (box.detach() - target).abs().sum(1).numpy()
