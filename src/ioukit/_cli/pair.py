"""`ioukit iou`: everything about one pair of boxes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click
import numpy as np

from ioukit._backends import eager
from ioukit._cli.console import OUTPUT, check_outputs
from ioukit._evaluation.summary import text_table
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED
from ioukit._formulas.measures import MEASURES
from ioukit._ops.checks import fault, first_invalid
from ioukit._ops.host import converted
from ioukit._ops.options import box_format, job_for

Array = Any


def _box(name: str, text: str, fmt: str) -> Array:
    columns = FORMATS[fmt].columns
    try:
        box = np.array(re.split(r"[\s,;]+", text.strip("[]() ")), np.float64).reshape(1, columns)
    except ValueError:
        raise click.UsageError(
            f"{name} must be {columns} numbers joined by commas, not {text!r}"
        ) from None
    if first_invalid(box, fmt) is not None:
        raise click.UsageError(f"{name} is {fault(box, 0, fmt, '--fmt {}')}")
    return box


def _computed(measure: str, form: str, a: Array, b: Array, fmt: str) -> list[float]:
    """The value and its gradient, on plain NumPy: loading Numba would take longer."""
    job = job_for(measure, fmt, paired=True)
    program = jobs.paired(job.variant._replace(form=form), (True, False, False))
    with np.errstate(all="ignore"):
        value, gradient, _, _ = eager.paired(
            eager.NUMPY, program, a, b, None, (job.parameter, 0, 1)
        )
    return (np.append(value, gradient) + 0.0).tolist()


def _corners(box: Array, fmt: str) -> Array:
    return converted(box[0], fmt, "quad").reshape(4, 2)


@click.command(
    context_settings={"ignore_unknown_options": True},  # A box may start with a minus sign.
    epilog=(
        "\b\nExamples:\n  ioukit iou 0,0,2,2 1,1,3,3\n  ioukit iou 10,10,40,20 20,15,40,30 --fmt "
        "xywh --plot pair.png\n  ioukit iou 0,0,8,2,30 2,1,6,2,0 --fmt cxcywh_deg_cw"
    ),
)
@click.argument("pred", metavar="BOX")
@click.argument("target", metavar="BOX")
@click.option("--fmt", default="xyxy", show_default=True, help=f"One of {', '.join(FORMATS)}.")
@click.option("--plot", type=OUTPUT, help="Draw the boxes to a PNG, SVG or PDF file.")
def iou(pred: str, target: str, fmt: str, plot: Path | None) -> None:
    """Every measure, loss and gradient of a predicted box against a target."""
    box_format(fmt, "--fmt", paired=True)
    check_outputs([plot])
    a, b = _box("the first box", pred, fmt), _box("the second box", target, fmt)
    values = {
        name: _computed(name, "measure", a, b, fmt)[0]
        for name, known in MEASURES.items()
        if known.rotated or fmt not in ROTATED
    }
    rows = [
        [
            "measure",
            "value",
            "loss",
            "log loss",
            *(f"d loss/d {name}" for name in FORMATS[fmt].names),
        ]
    ]
    for name, value in values.items():
        loss, *gradient = _computed(name, "linear", a, b, fmt)
        numbers = value, loss, _computed(name, "log", a, b, fmt)[0], *gradient
        rows.append([name, *(f"{x:.6g}" for x in numbers)])
    if plot:
        from ioukit._report import plots

        title = "   ".join(f"{name} {value:.3f}" for name, value in list(values.items())[:5])
        plots.save(
            plots.pair_figure(_corners(a, fmt), _corners(b, fmt), title, fmt in ROTATED), plot
        )
    click.echo(text_table(rows))
