"""On a GPU, beside torchvision. Times include the host's work, as a training step feels them."""

import inputs
import torch
from harness import Case, Peer
from losses import TORCHVISION, loss_case
from torchvision import ops

import ioukit as ik

WAIT = {"wait": torch.cuda.synchronize}


def matrix_case(rows, columns, measure, backward=False):
    a, b = (torch.tensor(inputs.boxes(n, n), device="cuda") for n in (rows, columns))
    theirs = {"iou": ops.box_iou, "giou": ops.generalized_box_iou, "ciou": ops.complete_box_iou}[
        measure
    ]
    a.requires_grad_(backward)

    def run(function):
        return lambda: (
            torch.autograd.grad(function(a, b).mean(), a)[0] if backward else function(a, b)
        )

    name = f"{measure} matrix{' and backward' * backward} {rows:,} x {columns:,}"
    return Case(
        name,
        run(lambda x, y: ik.iou_matrix(x, y, measure=measure)),
        {"torchvision": run(theirs)},
        5,
        **WAIT,
    )


def nms_case(count, extent=640, groups=None):
    boxes, scores = (torch.tensor(x, device="cuda") for x in inputs.candidates(count, extent))
    name = f"NMS, {count:,} boxes in {extent:,} px{f', {groups} groups' if groups else ''}"
    labels = torch.arange(count, device="cuda") % groups if groups else None
    peer = (
        (lambda: ops.batched_nms(boxes, scores, labels, 0.5))
        if groups
        else (lambda: ops.nms(boxes, scores, 0.5))
    )
    # torchvision's GPU kernel rounds otherwise, and so keeps a few other boxes.
    count_kept = Peer(peer, len)
    return Case(
        name,
        lambda: ik.nms(boxes, scores, groups=labels),
        {"torchvision": count_kept},
        2,
        tolerance=count / 1000,
        answer=len,
        **WAIT,
    )


def cases():
    for scene in (
        (300,),
        (3000,),
        (30_000,),
        (100_000, 20_000),
        (3000, 640, 80),
        (20_000, 640, 80),
    ):
        yield nms_case(*scene)
    for measure in TORCHVISION:
        for count in (256, 4096, 1_000_000) if measure == "giou" else (50_000,):
            yield loss_case(count, measure, 5, 1.5, "cuda", **WAIT)
    for shape in ((100, 100), (8400, 50), (200_000, 7), (1000, 1000), (10_000, 10_000)):
        yield matrix_case(*shape, "iou")
    yield matrix_case(5001, 4999, "ciou")
    yield matrix_case(900, 300, "giou", backward=True)
    yield matrix_case(5000, 5000, "giou", backward=True)
