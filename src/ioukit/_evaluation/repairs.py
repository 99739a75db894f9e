"""The usual ways for boxes to be written wrongly, and how each is undone."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ioukit._ops.host import converted

Array = Any
_MEANINGS = {"xyxy": "corners", "xywh": "top left and size", "cxcywh": "centre and size"}
_INPUT_SIZES = np.array(sorted({300, 500, 550, 600, 1000, 1333, *range(128, 2049, 32)}))


class Repair(NamedTuple):
    mistake: str
    fix: str
    undo: Callable[[Array, Array], Array]
    """From the numbers as given and each row's image size to xyxy boxes."""


def _read_as(fmt: str, scaled: bool, swapped: bool, boxes: Array, sizes: Array) -> Array:
    boxes = boxes[:, [1, 0, 3, 2]] if swapped else boxes
    return converted(boxes * np.tile(sizes, 2) if scaled else boxes, fmt, "xyxy")


def _stretched(side: Array, sizes: Array) -> tuple[Array, Array]:
    return side / sizes, np.zeros_like(sizes)


def _shrunk(side: int, sizes: Array) -> tuple[Array, Array]:
    return np.tile(side / sizes.max(axis=1, keepdims=True), 2), np.zeros_like(sizes)


def _letterboxed(stride: int | None, side: int, sizes: Array) -> tuple[Array, Array]:
    scale, _ = _shrunk(side, sizes)
    spare = side - np.round(sizes * scale)
    return scale, (spare % stride if stride else spare) / 2


def _shorter_side_800(sizes: Array) -> tuple[Array, Array]:
    scale = np.minimum(800 / sizes.min(axis=1), 1333 / sizes.max(axis=1))
    return np.c_[scale, scale], np.zeros_like(sizes)


def _sides_near(edges: Array) -> list[int]:
    reach = np.quantile(edges, 0.99)
    return sorted(
        _INPUT_SIZES[abs(_INPUT_SIZES - 1.03 * reach) <= 0.13 * reach].tolist(),
        key=lambda side: abs(side - 1.02 * reach),
    )[:5]


_FRAMES: dict[str, Callable[[int, Array], tuple[Array, Array]]] = {
    "resized to {0} x {0}": _stretched,
    "resized to a longer side of {0}": _shrunk,
    "letterboxed to {0} x {0}": functools.partial(_letterboxed, None),
    "letterboxed to a longer side of {0} and multiples of 32": functools.partial(_letterboxed, 32),
}


def _out_of_frame(
    fmt: str, frame: Callable[[Array], tuple[Array, Array]], boxes: Array, sizes: Array
) -> Array:
    scale, padding = frame(sizes)
    return (converted(boxes, fmt, "xyxy") - np.tile(padding, 2)) / np.tile(scale, 2)


def repairs(boxes: Array, fmt: str, sized: bool, whose: str, frames: bool) -> Iterator[Repair]:
    """Those worth trying on this sample of one side's boxes. `sized`: image sizes are known."""
    small = np.median(boxes) <= 1
    scalings = (False, True) if small and sized else (False,)
    for swapped, other, scaled in itertools.product((False, True), _MEANINGS, scalings):
        faults = [
            *[
                (
                    "normalised to 0..1 in place of pixels",
                    "multiply them by each image's width and height",
                )
            ]
            * scaled,
            *[
                (
                    f"{_MEANINGS[other]} ({other}), not {_MEANINGS[fmt]} ({fmt})",
                    f"convert them to {fmt}, or declare them as {other}",
                )
            ]
            * (other != fmt),
            *[("written with x and y swapped", "put x first")] * swapped,
        ]
        if faults:
            mistake, fix = (", and ".join(parts) for parts in zip(*faults, strict=True))
            yield Repair(
                f"{whose} seem to be {mistake}",
                fix,
                functools.partial(_read_as, other, scaled, swapped),
            )
    if frames and sized and not small:
        far = converted(boxes, fmt, "xyxy")[:, 2:]
        tried: dict[str, Any] = {
            name.format(side): functools.partial(frame, side)
            for side in _sides_near(far.max(axis=1))
            for name, frame in _FRAMES.items()
        }
        tried["resized to a shorter side of 800, or a longer one of 1333"] = _shorter_side_800
        for sides in itertools.product(_sides_near(far[:, 0])[:3], _sides_near(far[:, 1])[:3]):
            tried.setdefault(
                "resized to {} x {}".format(*sides), functools.partial(_stretched, np.array(sides))
            )
        for name, frame in tried.items():
            undo = functools.partial(_out_of_frame, fmt, frame)
            yield Repair(
                f"{whose} seem to be in the frame of an image {name}",
                "map them back to the original image",
                undo,
            )
