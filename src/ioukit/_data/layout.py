"""Works out what a file's bare numbers mean, where the numbers themselves leave no real doubt."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._data.problems import DataError
from ioukit._data.request import Request

Array = Any
_ENOUGH = 30
"""Different boxes that it takes for a pattern in them not to be chance."""
_UPRIGHT = ("cxcywh", "xywh", "xyxy")


def looks_normalized(boxes: Array) -> bool:
    """Coordinates in 0..1, but for the few boxes that reach out of their image."""
    return bool(len(boxes) and abs(boxes).max() <= 4 and (boxes <= 1.001).mean() >= 0.75)


def is_normalized(boxes: Array, request: Request) -> bool:
    if request.normalized is None:
        return looks_normalized(boxes[:, :4])
    if "normalized" in request.for_both and len(boxes) and np.median(boxes[:, :4]) > 4:
        return False  # Plainly pixels, so the option was meant for the other side.
    return request.normalized


def _outside(boxes: Array, fmt: str) -> float:
    """The share of normalised boxes that do not fit their image when read in this format."""
    start, other = boxes[:, :2], boxes[:, 2:]
    low = start - other / 2 if fmt == "cxcywh" else start
    high = other if fmt == "xyxy" else low + other
    return float(((low < -0.01) | (high > 1.01) | (high < low)).any(axis=1).mean())


def _clear_winner(misfits: dict[Any, float]) -> Any:
    best, second = sorted(misfits, key=misfits.__getitem__)[:2]
    return best if misfits[best] <= 0.1 and misfits[second] > 4 * misfits[best] + 0.02 else None


def _pixel_format(boxes: Array, formats: tuple[str, ...]) -> str | None:
    # Sizes that happen to exceed their position in every box do not occur among this many.
    if "xyxy" in formats and (boxes[:, 2:] >= boxes[:, :2]).all():
        return "xyxy"
    if "xyxy" in formats and (boxes[:, 2:] >= boxes[:, :2]).all(axis=1).mean() > 0.8:
        return None
    # As centres, these would put over a third of their box outside the image.
    at_edge = (boxes[:, :2] < 0.1 * boxes[:, 2:]).any(axis=1)
    return "xywh" if at_edge.sum() >= max(3, 0.03 * len(boxes)) else None


def box_format(
    boxes: Array,
    normalized: bool,
    where: object,
    request: Request,
    formats: tuple[str, ...] = _UPRIGHT,
) -> str:
    """The format that the user gave, or else the one that the boxes allow."""
    if request.fmt is not None or not len(boxes):
        return request.fmt or formats[-1]
    sample, fmt = np.unique(boxes[:: len(boxes) // 2000 + 1], axis=0), None
    if len(sample) >= _ENOUGH:
        fmt = (
            _clear_winner({name: _outside(sample, name) for name in formats})
            if normalized
            else _pixel_format(sample, formats)
        )
    if fmt is None:
        meanings = {"xyxy": "two corners", "xywh": "top left and size", "cxcywh": "centre and size"}
        choices = ", ".join(
            f"{request.flag('fmt')} {name} ({meanings[name]})" for name in reversed(formats)
        )
        raise DataError(
            f"{where} does not say what a box such as {boxes[0].tolist()} means. Choose one of "
            f"{choices}"
        )
    request.note(
        "inferred_format",
        f"{where} was read as {fmt}, the only format that its numbers fit. If that is wrong, use "
        f"{request.flag('fmt')}.",
    )
    return fmt


def is_yolo(boxes: Array) -> bool:
    """Whether normalised boxes with class numbers can be taken for YOLO's, as is the custom."""
    return (
        not len(boxes)
        or _clear_winner({fmt: _outside(boxes, fmt) for fmt in _UPRIGHT}) in ("cxcywh", None)
        or len(boxes) < _ENOUGH
    )


def score_is_last(numbers: Array, where: object, request: Request) -> bool:
    """Whether the score follows the box or, in the second column of a line, comes before it."""
    last = numbers.shape[1] + 1
    if request.score_column is not None:
        if request.score_column not in (2, last, -1):
            raise DataError(
                f"{where} has {last} columns, counting the class as 1, so --score-column must be "
                f"2 or {last}, not {request.score_column}"
            )
        return request.score_column != 2
    if request.file_format in ("yolo", "yolo-obb") or not len(numbers):
        return True
    if (abs(numbers[:, :-1]) <= 1.001).all() and (
        np.median(tail := numbers[:, -1]) > 4 or (tail.max() > 1 and not (tail % 1).any())
    ):
        raise DataError(
            f"{where} has normalised boxes and then numbers up to {tail.max():g}. If those are "
            f"track ids, save the scores too (save_conf). If they are scores, use --score-column "
            f"{last}"
        )
    readings = {False: (numbers[:, 0], numbers[:, 1:]), True: (numbers[:, -1], numbers[:, :-1])}
    possible = {
        at: boxes
        for at, (scores, boxes) in readings.items()
        if ((scores >= 0) & (scores <= 1)).all()
    }
    if len(possible) == 1:
        return next(iter(possible))
    if possible and last == 6:
        formats = [request.fmt] if request.fmt in _UPRIGHT else ["cxcywh"]
        winner = _clear_winner(
            {at: min(_outside(boxes, fmt) for fmt in formats) for at, boxes in possible.items()}
        )
        if winner is not None:
            return bool(winner)
    elif possible and request.file_format is None:
        return True  # Only YOLO writes normalised corners of rotated boxes.
    raise DataError(
        f"{where} does not show which of {numbers[0].tolist()} is the score. Use --score-column 2 "
        "if it follows the class, "
        f"or --score-column {last} if it comes last, as YOLO writes it"
    )
