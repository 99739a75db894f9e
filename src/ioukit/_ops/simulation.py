"""The box regression simulation of Zheng et al. (2020), with exact gradients."""

from __future__ import annotations

import itertools
import logging
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends import cpu
from ioukit._ops.host import afford
from ioukit._ops.options import Measure, choice, loss_job

Array = Any
_RATIOS = (1 / 4, 1 / 3, 1 / 2, 1, 2, 3, 4)
_AREAS = (0.5, 0.67, 0.75, 1, 1.33, 1.5, 2)
RATES = np.repeat([0.1, 0.01, 0.001], [160, 20, 20])
LOSSES: dict[str, tuple[str | Measure, str, float]] = {
    **{
        name: (name, "linear", 0)
        for name in ("iou", "giou", "diou", "ciou", "eiou", "siou", "probiou")
    },
    "nwd": (Measure("nwd", scale=1), "linear", 0),  # Its scale is the size of a typical object.
    "log-iou": ("iou", "log", 0),
    "focal-eiou": ("eiou", "linear", 0.5),
}
"""Each loss's measure, form and focal gamma."""


class Run(NamedTuple):
    final: Array
    """The L1 error in centre and size after the last step, by start point and case."""
    by_step: Array


def cases(points: int, seed: int = 0) -> tuple[Array, Array]:
    """Starts and targets as cxcywh, point by point: 7 areas x 7 shapes x 7 target shapes each."""
    afford(60.0 * 343 * points, f"{points:,} start points", "use fewer")
    rng = np.random.default_rng(seed)
    offsets = 3 * np.sqrt(rng.random(points)) * np.exp(2j * np.pi * rng.random(points))
    area, own, aim = np.array(list(itertools.product(_AREAS, _RATIOS, _RATIOS))).T
    starts, targets = np.full((2, points, len(area), 4), 10, np.float32)
    starts[..., :2] += np.c_[offsets.real, offsets.imag][:, None]
    starts[..., 2:], targets[..., 2:] = (
        np.sqrt(np.c_[area * own, area / own]),
        np.sqrt(np.c_[aim, 1 / aim]),
    )
    return starts, targets


def simulate(loss: str, starts: Array, targets: Array, adam: bool = False) -> Run:
    logging.getLogger("ioukit").debug("Simulating %s", loss)
    measure, form, gamma = LOSSES[choice("loss", loss, LOSSES)]
    job = loss_job(measure, "cxcywh", form, gamma, weighted=False)
    final, by_step = cpu.descent.descend(
        job, starts.reshape(-1, 4), targets.reshape(-1, 4), RATES, adam
    )
    return Run(final.reshape(starts.shape[:-1]), by_step)
