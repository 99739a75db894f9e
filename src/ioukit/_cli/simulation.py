"""`ioukit simulate`."""

from __future__ import annotations

from pathlib import Path

import click
import numpy as np

from ioukit._cli import console
from ioukit._evaluation.summary import text_table
from ioukit._ops import simulation
from ioukit._ops.options import choice


@click.command(
    epilog=(
        "\b\nExamples:\n  ioukit simulate --plot losses.png\n  ioukit simulate --losses giou,ciou "
        "--points 500 --optimizer adam"
    )
)
@click.option(
    "--losses",
    default=",".join(simulation.LOSSES),
    metavar="A,B",
    help=f"By default all: {', '.join(simulation.LOSSES)}.",
)
@click.option(
    "--points",
    type=click.IntRange(1),
    default=5000,
    show_default=True,
    help="Start points, of 343 cases each.",
)
@click.option(
    "--optimizer", type=click.Choice(["descent", "adam"]), default="descent", show_default=True
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--plot", type=console.OUTPUT, help="Draw error against step, and by start position.")
@console.json_option
def simulate(
    losses: str, points: int, optimizer: str, seed: int, plot: Path | None, json_path: Path | None
) -> None:
    """Fit boxes to targets with each loss for 200 steps, and report the final error."""
    names = [
        choice("--losses", name.strip().lower(), simulation.LOSSES) for name in losses.split(",")
    ]
    console.check_outputs([plot, json_path])
    with console.progress():
        starts, targets = simulation.cases(points, seed)
        runs = {
            name: simulation.simulate(name, starts, targets, optimizer == "adam") for name in names
        }
        if plot:
            from ioukit._report import plots

            plots.save(plots.simulation_figure(runs, starts[:, 0, :2]), plot)
    errors = {
        name: {
            "mean_error": float(run.final.mean(dtype=float)),
            "median_error": float(np.median(run.final)),
        }
        for name, run in runs.items()
    }
    rows = [[name, *(f"{value:.3g}" for value in own.values())] for name, own in errors.items()]
    count = starts.shape[0] * starts.shape[1]
    text = (
        f"Final L1 error of {count:,} cases, by {optimizer}\n\n"
        f"{text_table([['loss', 'mean', 'median'], *rows])}"
    )
    console.deliver(
        text, {"schema": 1, "cases": count, "optimizer": optimizer, "losses": errors}, json_path
    )
