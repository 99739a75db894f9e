"""Covering a large image with windows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ioukit._ops.host import afford
from ioukit._ops.options import number, whole

Array = Any


def _height_and_width(name: str, given: Any) -> tuple[int, int]:
    sides = tuple(given) if isinstance(given, Iterable) else (given, given)
    if len(sides) != 2:
        raise ValueError(f"{name} must be a height and a width, not {given!r}")
    return whole(name, sides[0], 1), whole(name, sides[1], 1)


def _step(side: int, overlap: float) -> int:
    step = (
        max(side - math.ceil(round(overlap * side, 9)), 1)
        if overlap < 1
        else side - math.ceil(overlap)
    )
    if step < 1:
        raise ValueError(f"overlap={overlap:g} must be less than the window's size, {side}")
    return step


def sliding_windows(
    image_size: Sequence[int], size: int | Iterable[int | Sequence[int]] = 640, overlap: float = 0
) -> Array:
    """Windows that cover an image, as (K, 4) whole numbers in xyxy, row by row.

    The last window of a row or column moves back to end at the image's edge, so all have the full
    size unless the image is smaller.

    Args:
        image_size: The image's (height, width).
        size: A window's side, or several: `[320, 640]` covers the image twice with squares. For a
            window that is not square, give `[(height, width)]`.
        overlap: The least that neighbours share: in pixels, or below 1 as a share of the side.

    >>> sliding_windows((500, 1180), size=640, overlap=100)
    array([[   0,    0,  640,  500],
           [ 540,    0, 1180,  500]])
    """
    image, overlap = _height_and_width("image_size", image_size), number("overlap", overlap, 0)
    layers = {}
    for entry in size if isinstance(size, Iterable) else [size]:
        window = _height_and_width("size", entry)
        steps = [_step(side, overlap) for side in window]
        height, width = sides = tuple(map(min, window, image))
        counts = [
            -(-(length - side) // step) + 1
            for length, side, step in zip(image, sides, steps, strict=True)
        ]
        afford(
            64.0 * counts[0] * counts[1],
            f"{counts[0] * counts[1]:,} windows",
            "use a larger size or less overlap",
        )
        top, left = (
            np.minimum(np.arange(counts[k]) * steps[k], image[k] - sides[k]) for k in (0, 1)
        )
        x, y = (grid.ravel() for grid in np.meshgrid(left, top))
        layers[sides] = np.stack([x, y, x + width, y + height], axis=1)
    if not layers:
        raise ValueError("size must name at least one window size")
    return np.concatenate(list(layers.values()), dtype=np.int64)
