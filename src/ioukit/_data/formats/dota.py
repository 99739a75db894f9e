"""DOTA's `labelTxt`: a file an image, and a line of four corners, a class and `difficult`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ioukit._data import files
from ioukit._data.formats import building, by_class
from ioukit._data.formats.lines import Row, number_or_none, read_lines
from ioukit._data.problems import DataError
from ioukit._data.request import Request
from ioukit._data.tables import Source


def _parse(row: list[str]) -> Row | None:
    corners = [number for field in row[:8] if (number := number_or_none(field)) is not None]
    flagged = len(row) > 9 and row[-1].isdecimal()
    name = " ".join(row[8 : len(row) - flagged])
    return (
        (name, [*corners, float(row[-1]) if flagged else 0]) if len(corners) == 8 and name else None
    )


def read(path: Path, paths: list[str], request: Request) -> Any:
    if request.scored:
        if request.file_format != "dota":
            raise DataError(
                f"{path} holds ground truth (dota). Are the inputs swapped? The ground truth "
                "comes first"
            )
        return by_class.read(path, paths, request)
    labels, numbers, file, locate = read_lines(
        paths, 9, "8 numbers, a class and 0 or 1", request, _parse, plain=False
    )
    images = building.named_images(file, files.stems(paths))
    return building.table(
        request,
        Source(str(path), "dota"),
        locate,
        numbers[:, :8],
        labels,
        images,
        "quad",
        difficult=numbers[:, 8],
    )
