"""The pictures that commands draw."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from ioukit._data.problems import printable
from ioukit._evaluation.result import Result
from ioukit._ops.simulation import Run
from ioukit._report.files import write_whole

Array = Any


def encoded(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph")  # In SVG, the browser finds a font for the text.
        figure.savefig(content, format=kind, dpi=120)
    return content.getvalue()


def save(figure: Figure, path: Path) -> None:
    """The extension chooses the file type."""
    write_whole(path, encoded(figure, path.suffix[1:].lower() or "png"))


def _curves_figure(title: str, curves: list[tuple[str, Array]]) -> Figure:
    figure = Figure(figsize=(5.6, 3.6), layout="constrained")
    axes = figure.subplots()
    lines = [axes.plot(np.linspace(0, 1, len(precision)), precision)[0] for _, precision in curves]
    axes.set(title=title, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.25)
    legend = figure.legend(
        lines,
        [printable(name)[:24] for name, _ in curves],
        loc="outside right center",
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def precision_figures(result: Result) -> list[Figure]:
    """The mean curve at some thresholds, and the curves of the most frequent classes."""
    from ioukit._evaluation.accumulation import accumulate  # Loads Numba.

    engine, thresholds = result._engine, result.protocol.iou_thresholds
    band, points = engine.bands[0], np.linspace(0, 1, 101)
    if not band.totals.any():
        return []
    precision = accumulate(
        engine.ranking, engine.candidates, band, engine.cap, len(thresholds), points, 0.0
    ).precision
    some = range(0, len(thresholds), len(thresholds) // 6 + 1)
    frequent = [k for k in np.argsort(-band.totals, kind="stable")[:8] if band.totals[k]]
    return [
        _curves_figure(
            "Mean over classes, by threshold",
            [(f"{thresholds[t]:.3g}", precision[t][:, band.totals > 0].mean(axis=1)) for t in some],
        ),
        _curves_figure(
            f"Most frequent classes, at {thresholds[0]:g}",
            [(result.class_names[k], precision[0, :, k]) for k in frequent],
        ),
    ]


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


def simulation_figure(runs: dict[str, Run], points: Array) -> Figure:
    """The mean error at each step, and for each loss the final error by start position."""
    across = min(len(runs), 5)
    down = -(-len(runs) // across)
    figure = Figure(figsize=(10, 4 + 2 * down), layout="constrained")
    above, below = figure.subfigures(2, height_ratios=[4, 2 * down], squeeze=False).flat
    axes, panels = above.subplots(), below.subplots(down, across, squeeze=False)
    for (name, run), panel in zip(runs.items(), panels.flat, strict=False):
        axes.semilogy(np.arange(1, len(run.by_step) + 1), run.by_step, label=name)
        dots = panel.scatter(
            *points.T, c=run.final.mean(axis=1), s=4, norm="log", vmin=1e-3, vmax=5, rasterized=True
        )
        panel.set(title=name, aspect="equal")
    for panel in panels.flat:
        panel.set_axis_off()
    axes.set(xlabel="step", ylabel="mean L1 error")
    axes.legend(ncols=2, frameon=False)
    below.colorbar(dots, ax=panels, label="final error by start position")
    return figure
