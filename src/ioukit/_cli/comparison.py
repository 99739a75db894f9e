"""`ioukit compare`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ioukit import analysis
from ioukit._cli import console
from ioukit._cli.inputs import FILE_OPTIONS, evaluated, input_options, say_what_was_read
from ioukit._evaluation.result import strict_json
from ioukit._evaluation.summary import text_table
from ioukit._report.page import write_page


@click.command(
    epilog="\b\nExample:\n  ioukit compare gt.json before.json after.json --report comparison.html"
)
@click.argument("ground_truth", metavar="GT")
@click.argument("detections_a")
@click.argument("detections_b")
@input_options
@click.option(
    "--samples", default=1000, show_default=True, help="How often the images are resampled."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@console.json_option
@console.report_option
def compare(
    ground_truth: str,
    detections_a: str,
    detections_b: str,
    samples: int,
    seed: int,
    json_path: Path | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Say whether one model is better than another by more than luck."""
    paths = {"A": detections_a, "B": detections_b}
    console.check_outputs(
        [json_path, report], [ground_truth, *paths.values(), *map(options.get, FILE_OPTIONS)]
    )
    with console.progress():
        a, b = results = [evaluated(ground_truth, path, options) for path in paths.values()]
        # Each model may have added the unlabelled images that it has detections on.
        images = [result._engine.joined.images.catalog.ids for result in results]
        if images[0] != images[1]:
            a, b = results = [
                evaluated(ground_truth, path, options, [*images[0], *images[1]])
                for path in paths.values()
            ]
        comparison = analysis.compare(a, b, samples=samples, seed=seed)
        if report:
            write_page(
                report,
                {
                    f"{name}: {Path(path).name}": result
                    for (name, path), result in zip(paths.items(), results, strict=True)
                },
                options["images"],
                comparison,
            )
    rows = [
        [name, value, b.metrics[name], b.metrics[name] - value] for name, value in a.metrics.items()
    ]
    content = {
        "schema": 1,
        "comparison": strict_json(asdict(comparison)),
        "a": a.to_dict(),
        "b": b.to_dict(),
    }
    console.deliver(
        f"{text_table([['metric', 'A', 'B', 'B - A'], *rows])}\n\n{comparison}", content, json_path
    )
    for result in results:
        say_what_was_read(result)
        console.tell(result.findings)
