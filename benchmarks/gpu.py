"""On a GPU, beside torchvision. Times include the host's work, as a training step feels them."""

import inputs
import torch
from harness import Case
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


def cases():
    for measure in TORCHVISION:
        for count in (256, 4096, 1_000_000) if measure == "giou" else (50_000,):
            yield loss_case(count, measure, 5, 1.5, "cuda", **WAIT)
    for shape in ((100, 100), (8400, 50), (200_000, 7), (1000, 1000), (10_000, 10_000)):
        yield matrix_case(*shape, "iou")
    yield matrix_case(5001, 4999, "ciou")
    yield matrix_case(900, 300, "giou", backward=True)
    yield matrix_case(5000, 5000, "giou", backward=True)
