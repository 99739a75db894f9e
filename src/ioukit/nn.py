"""The loss as a torch module. Importing this needs torch."""

from __future__ import annotations

import torch

from ioukit._ops.loss import iou_loss
from ioukit._ops.options import Measure, choice, loss_job


class IoULoss(torch.nn.Module):
    """`ioukit.iou_loss` with its options fixed.

    >>> criterion = IoULoss("giou", reduction="mean")
    >>> criterion(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([[0.0, 0, 4, 4]]))
    tensor(0.7500)
    """

    def __init__(
        self,
        measure: str | Measure = "iou",
        *,
        fmt: str = "xyxy",
        form: str = "linear",
        focal_gamma: float = 0.0,
        reduction: str = "none",
        check: bool | None = None,
    ) -> None:
        super().__init__()
        loss_job(measure, fmt, form, focal_gamma, weighted=False)
        self.measure, self.fmt, self.form, self.focal_gamma = measure, fmt, form, focal_gamma
        self.reduction, self.check = choice("reduction", reduction, ("none", "sum", "mean")), check

    def forward(
        self,
        pred: torch.Tensor,
        target: torch.Tensor,
        weight: torch.Tensor | None = None,
        normalizer: torch.Tensor | float | None = None,
    ) -> torch.Tensor:
        return iou_loss(
            pred,
            target,
            measure=self.measure,
            fmt=self.fmt,
            form=self.form,
            focal_gamma=self.focal_gamma,
            weight=weight,
            reduction=self.reduction,
            normalizer=normalizer,
            check=self.check,
        )

    def extra_repr(self) -> str:
        return f"{self.measure}, fmt={self.fmt}, form={self.form}, reduction={self.reduction}"
