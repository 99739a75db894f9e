"""One text file an image, one box a line: YOLO's labels and predictions, and their cousins."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data import files, layout
from ioukit._data.catalog import encode
from ioukit._data.formats import building, yolo
from ioukit._data.formats.lines import Row, data_rows, number_or_none, read_lines, word_first
from ioukit._data.problems import DataError
from ioukit._data.request import Request
from ioukit._data.tables import Source
from ioukit._formulas.boxes import FORMATS

Array = Any
_DIFFICULT = "\0"  # Marks, after a class name, a line that ends in the word `difficult`.


def _box_columns(path: Path, rows: list[list[str]], request: Request) -> int:
    """How many numbers make a box, judged by the first lines."""
    if request.file_format == "yolo-obb":
        return 8
    counts = {
        len(list(itertools.takewhile(lambda x: number_or_none(x) is not None, row[:0:-1])))
        for row in rows
    }
    if request.fmt and counts == {FORMATS[request.fmt].columns + request.scored}:
        return FORMATS[request.fmt].columns
    if counts == {5 - request.scored}:
        has = (
            "no scores, as ground truth has"
            if request.scored
            else "five numbers after the class, as detections have"
        )
        hint = " YOLO saves scores only with save_conf." if request.scored else ""
        raise DataError(
            f"{path} has {has}. Are the inputs swapped? The ground truth comes first.{hint}"
        )
    return 8 if counts == {8 + request.scored} and request.file_format != "yolo" else 4


def _parse(row: list[str], count: int, request: Request) -> Row | None:
    if row[-1].lower() == "difficult" and not request.scored:
        parsed = word_first(row[:-1], count)
        return parsed and (parsed[0] + _DIFFICULT, parsed[1])
    if request.scored and count == 5 and len(row) == 7 and (row[0] + row[6]).isdecimal():
        parsed = word_first(row[:6], count)  # Ultralytics puts a track's id after the score.
        return parsed if parsed and layout.looks_normalized(np.array(parsed[1])) else None
    points = len(row) - 1 - request.scored
    if (
        count < 8
        and points >= 6
        and points % 2 == 0
        and row[0].isdecimal()
        and (parsed := word_first(row, len(row) - 1))
    ):
        outline, score = np.reshape(parsed[1][:points], (-1, 2)), parsed[1][points:]
        if layout.looks_normalized(outline):  # A YOLO segmentation label stands for its box.
            low, high = outline.min(axis=0), outline.max(axis=0)
            return parsed[0], [*(low + high) / 2, *(high - low), *score]
    return word_first(row, count)


def read(path: Path, paths: list[str], request: Request) -> Any:
    first = list(
        itertools.islice(
            (row for file in paths for _, row in itertools.islice(data_rows(file), 20)), 200
        )
    )
    posed = yolo.has_keypoints(path, first, request)
    columns = 4 if posed else _box_columns(path, first, request)
    count = columns + request.scored
    expected = f"a class and {count} numbers" + (
        ", one of them the score" if request.scored else ""
    )
    words, boxes, file, locate = read_lines(
        paths,
        count,
        expected,
        request,
        lambda row: _parse(row[:5] + row[-1:] * request.scored if posed else row, count, request),
    )
    for row in np.flatnonzero(~np.isfinite(boxes).all(axis=1))[:1].tolist():
        raise DataError(f"{locate(row)}: the numbers {boxes[row].tolist()} are not all finite")
    extra, last = {}, True
    if request.scored:
        last = layout.score_is_last(boxes, path, request)
        extra["scores"], boxes = (
            (boxes[:, -1], boxes[:, :-1]) if last else (boxes[:, 0], boxes[:, 1:])
        )
    elif any(marked := [str(word).endswith(_DIFFICULT) for word in words.catalog.ids]):
        extra["difficult"] = np.array(marked)[words.codes]
        words = encode(
            [str(word).removesuffix(_DIFFICULT) for word in words.values()], "class names"
        )
    labels = building.numbered(words)
    told = request.file_format in ("yolo", "yolo-obb")
    normalized = (
        (told and request.normalized is None)
        or not len(boxes)
        or layout.is_normalized(boxes, request)
    )
    like_yolo = normalized and building.is_numbered(labels)
    if columns != 4:
        fmt = "quad" if columns == 8 else str(request.fmt)
    elif like_yolo and request.own_fmt is None and (told or layout.is_yolo(boxes)):
        fmt = "cxcywh"
    else:
        fmt = (
            request.fmt or "cxcywh" if told else layout.box_format(boxes, normalized, path, request)
        )
    is_yolo = like_yolo and last and fmt in ("cxcywh", "quad")
    name = "text" if not is_yolo else "yolo" if columns == 4 else "yolo-obb"
    source = Source(
        str(path), name, numbered_classes=building.is_numbered(labels), omits_empty_images=is_yolo
    )
    if is_yolo:
        yolo.look_around(path if path.is_dir() else path.parent, request)
    images = building.named_images(file, files.stems(paths))
    return building.table(request, source, locate, boxes, labels, images, fmt, normalized, **extra)
