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


def _enclosing(points: Array, rotated: bool) -> Array:
    if rotated:
        from scipy.spatial import ConvexHull

        return points[ConvexHull(points, qhull_options="QJ").vertices] if np.ptp(points) else points
    low, high = points.min(axis=0), points.max(axis=0)
    return np.array([low, (high[0], low[1]), high, (low[0], high[1])])


def pair_figure(a: Array, b: Array, title: str, rotated: bool) -> Figure:
    """Two boxes, given by their four corners, with their intersection and what encloses them."""
    figure = Figure(figsize=(6.5, 5.5), layout="constrained")
    axes = figure.subplots()
    label = "convex hull" if rotated else "enclosing box"
    axes.add_patch(
        Polygon(_enclosing(np.vstack([a, b]), rotated), fill=False, ec="gray", ls="--", label=label)
    )
    shared = axes.add_patch(Polygon(a, fc="#f2c14e", alpha=0.7, label="intersection"))
    for box, colour, label in ((a, "#d1495b", "prediction"), (b, "#00798c", "target")):
        outline = axes.add_patch(Polygon(box, fill=False, ec=colour, lw=2, label=label))
    shared.set_clip_path(outline)
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.invert_yaxis()
    axes.set_title(title)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
