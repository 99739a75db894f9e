"""`ioukit evaluate` and `ioukit demo`."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path
from typing import Any

import click

from ioukit import analysis
from ioukit._cli import console
from ioukit._cli.arguments import targets_from
from ioukit._cli.inputs import FILE_OPTIONS, evaluated, input_options, say_what_was_read
from ioukit._data.sample import write_sample
from ioukit._evaluation.evaluate import evaluate as run
from ioukit._evaluation.result import Result, strict_json
from ioukit._evaluation.summary import text_table
from ioukit._report.page import write_report

_EXAMPLES = """\b
Examples:
  ioukit evaluate instances_val2017.json detections.json
  ioukit evaluate data/labels/val runs/predict/labels
  ioukit evaluate Annotations results --protocol voc07
  ioukit evaluate gt.json dt.json --explain --report report.html
  ioukit evaluate gt.json dt.json --measure giou --max-detections 300
  ioukit evaluate gt.json dt.json --json result.json --fail-under AP=0.4
"""


def _class_table(result: Result) -> str:
    rows = {
        name: row for name, row in result.per_class.items() if row["objects"] or row["detections"]
    }
    keys = ["objects", "detections", *result.metrics]
    return text_table(
        [["class", *keys], *([name, *(row[key] for key in keys)] for name, row in rows.items())]
    )


def _shortfalls(result: Result, targets: dict[str, float]) -> list[str]:
    known = {name.lower(): name for name in result.metrics}
    shortfalls = []
    for key, least in targets.items():
        if key.lower() not in known:
            raise click.UsageError(
                f"--fail-under: there is no metric {key!r}. Choose from {', '.join(result.metrics)}"
            )
        value = result.metrics[name := known[key.lower()]]
        if not value >= least:
            shortfalls.append(
                f"{name} is {'undefined' if math.isnan(value) else value}, and must be at least "
                f"{least}"
            )
    return shortfalls


@click.command(epilog=_EXAMPLES)
@click.argument("ground_truth", metavar="GT")
@click.argument("detections")
@input_options
@click.option("--per-class", is_flag=True, help="Also print each class's metrics.")
@click.option(
    "--explain", is_flag=True, help="Also print the kinds of error and the best score thresholds."
)
@console.json_option
@console.report_option
@click.option(
    "--fail-under",
    multiple=True,
    metavar="AP=0.4",
    help="Exit with status 1 below this. May be repeated.",
)
def evaluate(
    ground_truth: str,
    detections: str,
    per_class: bool,
    explain: bool,
    json_path: Path | None,
    report: Path | None,
    fail_under: tuple[str, ...],
    **options: Any,
) -> None:
    """Score a detector's output against ground truth. Each is a file or a folder."""
    targets = targets_from(fail_under)
    console.check_outputs(
        [json_path, report], [ground_truth, detections, *map(options.get, FILE_OPTIONS)]
    )
    with console.progress():
        result = evaluated(ground_truth, detections, options)
        shortfalls, content = _shortfalls(result, targets), result.to_dict()
        parts = [str(result), _class_table(result)] if per_class else [str(result)]
        if explain:
            errors, thresholds = analysis.errors(result), analysis.thresholds(result)
            parts += [str(errors), str(thresholds)]
            content |= strict_json({"errors": vars(errors), "thresholds": vars(thresholds)})
        if report:
            write_report(result, report)
    say_what_was_read(result)
    console.deliver("\n\n".join(parts), content, json_path)
    console.tell(result.findings)
    if shortfalls:
        click.echo("\n".join(shortfalls), err=True)
        raise SystemExit(1)


@click.command(epilog="\b\nExamples:\n  ioukit demo\n  ioukit demo --report report.html")
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the sample's two COCO files in this new or empty folder.",
)
@console.report_option
def demo(save: Path | None, report: Path | None) -> None:
    """Evaluate a small generated sample."""
    console.check_outputs([report])
    if save:
        save.mkdir(parents=True, exist_ok=True)
        if any(save.iterdir()):
            raise click.UsageError(f"--save needs a new or empty folder, and {save} has files")
    with tempfile.TemporaryDirectory() as scratch, console.progress():
        result = run(*write_sample(save or Path(scratch)))
        if report:
            write_report(result, report)
    click.echo(f"{result}\n\n{_class_table(result)}")
    console.tell(result.findings)
    click.echo("\nFor your own files: ioukit evaluate GROUND_TRUTH DETECTIONS", err=True)
