"""The usual ways for boxes to be written wrongly, and how each is undone."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends import eager
from ioukit._formulas import jobs

Array = Any
_MEANINGS = {"xyxy": "corners", "xywh": "top left and size", "cxcywh": "centre and size"}
_INPUT_SIZES = np.array(sorted({300, 500, 550, 600, 1000, 1333, *range(128, 2049, 32)}))


class Repair(NamedTuple):
    mistake: str
    fix: str
    undo: Callable[[Array, Array], Array]
    """From the numbers as given and each row's image size to xyxy boxes."""


def converted(boxes: Array, from_fmt: str, to_fmt: str) -> Array:
    return eager.convert(eager.NUMPY, jobs.conversion(from_fmt, to_fmt), boxes)


def _read_as(fmt: str, scaled: bool, boxes: Array, sizes: Array) -> Array:
    return converted(boxes * np.tile(sizes, 2) if scaled else boxes, fmt, "xyxy")


def _stretched(side: int, sizes: Array) -> tuple[Array, Array]:
    return side / sizes, np.zeros_like(sizes)


def _shrunk(side: int, sizes: Array) -> tuple[Array, Array]:
    return np.tile(side / sizes.max(axis=1, keepdims=True), 2), np.zeros_like(sizes)


def _letterboxed(stride: int | None, side: int, sizes: Array) -> tuple[Array, Array]:
    scale, _ = _shrunk(side, sizes)
    spare = side - np.round(sizes * scale)
    return scale, (spare % stride if stride else spare) / 2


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
    for other, meaning in _MEANINGS.items():
        if other != fmt:
            yield Repair(
                f"{whose} seem to be {meaning} ({other}), not {_MEANINGS[fmt]} ({fmt})",
                f"convert them to {fmt}, or declare them as {other}",
                functools.partial(_read_as, other, False),
            )
        if small and sized:
            also = "" if other == fmt else f", and {meaning} ({other})"
            fix = "multiply them by each image's width and height" + (
                "" if other == fmt else f", and convert them to {fmt}"
            )
            yield Repair(
                f"{whose} seem to be normalised to 0..1 in place of pixels{also}",
                fix,
                functools.partial(_read_as, other, True),
            )
    yield Repair(
        f"{whose} seem to have x and y swapped",
        "put x first",
        lambda given, _: converted(given[:, [1, 0, 3, 2]], fmt, "xyxy"),
    )
    if frames and sized and not small:
        reach = np.quantile(converted(boxes, fmt, "xyxy")[:, 2:].max(axis=1), 0.99)
        for side in _INPUT_SIZES[
            (0.9 * reach <= _INPUT_SIZES) & (1.15 * reach >= _INPUT_SIZES)
        ].tolist():
            for name, frame in _FRAMES.items():
                undo = functools.partial(_out_of_frame, fmt, functools.partial(frame, side))
                yield Repair(
                    f"{whose} seem to be in the frame of an image {name.format(side)}",
                    "map them back to the original image",
                    undo,
                )
