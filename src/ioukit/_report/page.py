"""The HTML report: one file that needs no network."""

from __future__ import annotations

import os
from importlib import resources
from typing import Any

import numpy as np

from ioukit import analysis
from ioukit._evaluation.result import Result
from ioukit._evaluation.summary import shown
from ioukit._report.files import write_whole
from ioukit._report.scenes import data_address, scenes
from ioukit.analysis._errors import KINDS

_MATRIX_CLASSES = 15


def _confusion_table(confusion: analysis.Confusion) -> dict[str, Any]:
    """The classes that are most often confused with another, or else the most frequent."""
    matrix = confusion.matrix
    between = (
        matrix[:-1, :-1].sum(axis=0) + matrix[:-1, :-1].sum(axis=1) - 2 * matrix.diagonal()[:-1]
    )
    size = (matrix.sum(axis=0) + matrix.sum(axis=1))[:-1]
    kept = [
        *np.sort([k for k in np.lexsort((-size, -between))[:_MATRIX_CLASSES] if size[k]]),
        len(matrix) - 1,
    ]
    shares = matrix[np.ix_(kept, kept)] / np.maximum(matrix[kept].sum(axis=1, keepdims=True), 1)
    rows = [
        (confusion.labels[k], list(zip(matrix[k, kept].tolist(), own.tolist(), strict=True)))
        for k, own in zip(kept, shares, strict=True)
    ]
    return {
        "rows": rows,
        "partial": len(kept) <= np.count_nonzero(size),
        "threshold": confusion.score_threshold,
    }


def _model(title: str, result: Result, images: Any) -> dict[str, Any]:
    from ioukit._report import plots

    errors = analysis.errors(result, worst=12)
    return {
        "title": title,
        "heading": result._heading().splitlines(),
        "result": result,
        "errors": errors,
        "thresholds": analysis.thresholds(result),
        "confusion": _confusion_table(analysis.confusion(result)),
        "curves": [
            data_address("svg+xml", plots.encoded(figure, "svg"))
            for figure in plots.precision_figures(result)
        ],
        "scenes": scenes(result, errors, images),
    }


def write_page(
    path: str | os.PathLike[str],
    results: dict[str, Result],
    images: Any = None,
    comparison: analysis.Comparison | None = None,
) -> None:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shown"] = shown
    template = environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    )
    models = [_model(title, result, images) for title, result in results.items()]
    write_whole(
        path,
        template.render(models=models, comparison=comparison, kinds=KINDS).encode(errors="replace"),
    )


def write_report(
    result: Result, path: str | os.PathLike[str], *, images: str | os.PathLike[str] | None = None
) -> None:
    """Write the result and its analysis as one HTML file that works offline.

    The worst images are drawn over small copies of their pictures, which the file then holds, if
    `images` was given here or to the evaluation.
    """
    write_page(path, {"Detection report": result}, images)
