"""The regression simulation beside the same loop on autograd."""

import functools
import sys
from pathlib import Path

import numpy as np
from harness import Case, Peer

from ioukit._ops import simulation

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from by_autograd import final_errors


def cases():
    for loss, points in (("giou", 50), ("ciou", 50), ("diou", 5000)):
        starts, targets = simulation.cases(points)
        yield Case(
            f"{loss} simulation, {343 * points:,} cases",
            functools.partial(simulation.simulate, loss, starts, targets),
            {"autograd": Peer(functools.partial(final_errors, loss, starts, targets), np.median)},
            30,
            answer=lambda run: np.median(run.final),
        )
