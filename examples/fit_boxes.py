"""Fit boxes with Adam, using NumPy alone, and draw the paths that each loss takes.

IoU cannot move a disjoint box. While one box contains the other, GIoU equals IoU and does not move
its centre. DIoU, CIoU and EIoU head for the target in both cases.

    python examples/fit_boxes.py [PICTURE.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import ioukit as ik

MEASURES = ["iou", "giou", "diou", "ciou", "eiou"]
STARTS = np.array([[3.0, 2.5, 1, 1.6], [0.9, 0.5, 0.3, 0.4]])
TARGETS = np.array([[0.0, 0, 2, 1], [0, 0, 3, 2]])


def fit(measure, steps=400):
    """The boxes, as cxcywh, after each step."""
    path, mean, spread = [STARTS], 0, 0
    for step in range(1, steps + 1):
        _, grad = ik.iou_loss_and_grad(path[-1], TARGETS, measure=measure, fmt="cxcywh")
        mean, spread = 0.9 * mean + 0.1 * grad, 0.999 * spread + 0.001 * grad**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(spread / (1 - 0.999**step)) + 1e-8)
        path.append(path[-1] - 0.04 * (1 - step / steps) * direction)
    return np.array(path)


def outline(axes, box, **style):
    axes.add_patch(Rectangle(box[:2] - box[2:] / 2, *box[2:], fill=False, **style))


def main(picture="paths.png"):
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    print("final IoU  disjoint  contained")
    for measure, column in zip(
        MEASURES, figure.subplots(2, len(MEASURES), sharex="row", sharey="row").T, strict=True
    ):
        path = fit(measure)
        print(
            "{:9} {:9.3f} {:10.3f}".format(measure, *ik.iou_paired(path[-1], TARGETS, fmt="cxcywh"))
        )
        for case, axes in enumerate(column):
            for box in path[:160:12, case]:
                outline(axes, box, ec="crimson", alpha=0.3)
            outline(axes, TARGETS[case], ec="teal", lw=2)
            axes.plot(*path[:, case, :2].T, ".-", c="crimson", ms=2)
            axes.set(
                title=f"{measure}, {('disjoint', 'contained')[case]}",
                aspect="equal",
                xticks=[],
                yticks=[],
            )
    figure.savefig(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
