"""CSV as spreadsheets and scripts write it, Open Images' included."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data import files
from ioukit._data.catalog import Key
from ioukit._data.formats import columns
from ioukit._data.problems import DataError, quoted
from ioukit._data.request import Request

Array = Any
_DELIMITERS = ",;\t| "
_MOST_TITLE_LINES = 30


def _header(text: str, fits: Callable[[list[str]], object]) -> tuple[int, str] | None:
    """The number of the first line that fits, and its delimiter."""
    for number, line in enumerate(
        io.StringIO(text[: 1 << 16], newline=None).readlines()[:_MOST_TITLE_LINES], 1
    ):
        for delimiter in _DELIMITERS:
            if fits(line.strip().split(delimiter)):
                return number, delimiter
    return None


def _names_a_box(headings: list[str]) -> bool:
    return len(headings) > 1 and columns.box_roles(columns.roles(headings)) is not None


def has_header(text: str) -> bool:
    return _header(text, _names_a_box) is not None


def _rows(
    path: Path, text: str, first: int, delimiter: str
) -> tuple[list[Sequence[str]], list[int]]:
    """The rows from line `first` on that hold anything but a comment, and their line numbers."""
    lines = io.StringIO(text, newline=None).readlines()
    reader = csv.reader(lines[first - 1 :], delimiter=delimiter, skipinitialspace=True)
    rows: list[Sequence[str]] = []
    numbers = []
    try:
        for row in reader:
            number = reader.line_num + first - 1
            if rows and row and row[0].startswith("#") and lines[number - 1].startswith("#"):
                if len(row) == len(rows[0]) and not row[0].startswith("# "):
                    raise DataError(
                        f"{path}, line {number}: {quoted(row[0])} may be a name or start a "
                        "comment. Put quotes around a name, or a space after a comment's #"
                    )
            elif "".join(row).strip() or not rows:
                rows.append(tuple(row))
                numbers.append(number)
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num + first - 1}: {error}") from None
    width = len(rows[0])
    for index, cells in enumerate(rows):
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise DataError(
                    f"{path}, line {numbers[index]}: {quoted(delimiter.join(cells))} has "
                    f"{len(cells)} "
                    f"cells under {width} headings. "
                    f"Put quotes around a cell that holds {delimiter!r}"
                )
            rows[index] = (*cells, *[""] * width)[:width]
    return rows, numbers


def read(path: Path, paths: list[str], request: Request) -> Any:
    text = files.read_text(path, files.MOST_BYTES)
    header = _header(text, _names_a_box)
    if header is None:
        raise DataError(
            f"{path} has no header that names a box: it starts with "
            f"{quoted(text.strip().partition(chr(10))[0])}. "
            "Head the columns like image,label,xmin,ymin,xmax,ymax"
        )
    (headings, *rows), numbers = _rows(path, text, *header)
    return columns.read(
        path,
        "csv",
        list(headings),
        lambda k: [row[k] for row in rows],
        lambda row: f"{path}, line {numbers[min(row + 1, len(rows))]}",
        request,
    )


def image_sizes(path: Path) -> tuple[list[Key], Array]:
    """Rows of an image, its width and its height; a header may put them in another order."""

    def places(headings: list[str]) -> list[int] | None:
        found = columns.roles(headings)
        parts = [
            found.get(a, found.get(b))
            for a, b in (("image", "image id"), ("image width", "w"), ("image height", "h"))
        ]
        return (
            [0 if parts[0] is None else parts[0], parts[1], parts[2]]
            if parts[1] is not None and parts[2] is not None
            else None
        )

    text = files.read_text(path)
    header = _header(text, places)
    start = header or _header(
        text,
        lambda row: len(row) == 3 and row[1].strip().isdecimal() and row[2].strip().isdecimal(),
    )
    if start is None:
        raise DataError(
            f"{path} must have an image, a width and a height on each line, such as a.jpg,640,480"
        )
    rows, numbers = _rows(path, text, *start)
    image, *sides = (header and places(list(rows[0]))) or (0, 1, 2)
    rows, numbers = rows[bool(header) :], numbers[bool(header) :]
    sizes = [
        columns.numbers(
            [row[k] for row in rows], "the size", lambda row: f"{path}, line {numbers[row]}"
        )
        for k in sides
    ]
    return [row[image].strip() for row in rows], np.stack(sizes, axis=1)
