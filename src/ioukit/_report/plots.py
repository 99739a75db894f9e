"""The pictures that commands draw."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from ioukit._report.files import write_whole

Array = Any


def save(figure: Figure, path: Path) -> None:
    """The extension chooses the file type."""
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower() or "png", dpi=120)
    write_whole(path, content.getvalue())


def _outline(low: Array, high: Array) -> Array:
    return np.array([low, (high[0], low[1]), high, (low[0], high[1])])


def pair_figure(a: Array, b: Array, title: str) -> Figure:
    """Two xyxy boxes with their intersection and enclosing box."""
    figure = Figure(figsize=(6, 5.5), layout="constrained")
    axes = figure.subplots()
    low, high = np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])
    enclosing = _outline(np.minimum(a[:2], b[:2]), np.maximum(a[2:], b[2:]))
    axes.add_patch(Polygon(enclosing, fill=False, ec="gray", ls="--", label="enclosing box"))
    if (low < high).all():
        axes.add_patch(Polygon(_outline(low, high), fc="#f2c14e", alpha=0.7, label="intersection"))
    for box, colour, label in ((a, "#d1495b", "prediction"), (b, "#00798c", "target")):
        axes.add_patch(
            Polygon(_outline(box[:2], box[2:]), fill=False, ec=colour, lw=2, label=label)
        )
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.invert_yaxis()
    axes.set_title(title)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
