"""MOTChallenge text: frame, track, x, y, width, height, and a score or a flag."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, Column
from ioukit._data.formats import building
from ioukit._data.formats.lines import (
    Row,
    data_rows,
    in_bulk,
    number_or_none,
    read_lines,
    word_first,
)
from ioukit._data.problems import DataError
from ioukit._data.request import Request
from ioukit._data.tables import Source


def fits(row: list[str]) -> bool:
    numbers = [number for field in row if (number := number_or_none(field)) is not None]
    return (
        7 <= len(row) == len(numbers) <= 10
        and numbers[0] % 1 == numbers[1] % 1 == 0
        and max(numbers[2:6]) > 4
        and (len(row) != 8 or numbers[4] > 1)  # VisDrone has a score where this has the width.
    )


def file_in(folder: Path, request: Request) -> Path | None:
    """This side's file, if the folder is a sequence."""
    places = folder / request.side / f"{request.side}.txt", folder / f"{request.side}.txt"
    return next((place for place in places if place.is_file()), None)


def read(path: Path, paths: list[str], request: Request) -> Any:
    width = max(len(next(data_rows(paths[0]), (0, []))[1]), 6)

    def parse(row: list[str]) -> Row | None:
        return word_first([*row, "1"][:7], 6) if len(row) == width else None

    def bulk(lines: list[str], count: int) -> tuple[list[str], Any]:
        words, numbers = in_bulk(lines, max(width - 1, count), ",")
        return words, numbers[:, :count]

    expected = f"{width} numbers: a frame, a track, a box and a score or flag"
    words, numbers, _, locate = read_lines(paths, 6, expected, request, parse, False, bulk)
    frames = building.numbered(words)
    if not building.is_numbered(frames):
        row = next(
            row
            for row, word in enumerate(words.values())
            if not word.removesuffix(".0").isdecimal() or len(word) > 9
        )
        raise DataError(f"{locate(row)}: the frame must be a whole number")
    if request.scored:  # Against other formats, frame 1 is the picture 000001.jpg, whatever its id.
        frames = building.named_images(frames.codes, list(map(str, frames.catalog.ids)))
    labels = Column(np.zeros(len(numbers), np.int32), Catalog(["person"]))
    column = {"scores": numbers[:, 5]} if request.scored else {"ignore": numbers[:, 5] == 0}
    source = Source(str(path), "mot", omits_empty_images=True, first_frame=1)
    return building.table(
        request, source, locate, numbers[:, 1:5], labels, frames, "xywh", **column
    )
