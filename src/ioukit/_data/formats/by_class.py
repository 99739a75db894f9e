"""One text file a class, one detection a line: VOC's `comp4` and DOTA's `Task1` results."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ioukit._data.catalog import Column, encode
from ioukit._data.formats import building
from ioukit._data.formats.lines import read_lines
from ioukit._data.problems import some
from ioukit._data.request import Request
from ioukit._data.tables import Source

NAME = re.compile(r"(?:comp\d+(?:[_-][0-9a-f-]+)?_det_[^_]+|task([12]))_(.+)", re.I)


def read(path: Path, paths: list[str], request: Request) -> Any:
    parts = [NAME.fullmatch(Path(file).stem) for file in paths]
    if any(parts):
        if others := [file for file, match in zip(paths, parts, strict=True) if not match]:
            request.note(
                "skipped_files", f"Not named after a class, and so not read: {some(others)}."
            )
        paths, parts = [file for file in paths if file not in others], list(filter(None, parts))
    classes = encode(
        [match[2] if match else Path(file).stem for file, match in zip(paths, parts, strict=True)],
        "classes",
    )
    rotated = any(match and match[1] == "1" for match in parts) or (
        request.file_format == "dota" and not any(parts)
    )
    count = 9 if rotated else 5
    words, numbers, file, locate = read_lines(
        paths, count, f"an image, a score and {count - 1} numbers", request
    )
    source = Source(str(path), "dota" if rotated else "comp4")
    labels, images = (
        Column(classes.codes[file], classes.catalog),
        building.named_images(words.codes, words.catalog.ids),
    )
    return building.table(
        request,
        source,
        locate,
        numbers[:, 1:],
        labels,
        images,
        "quad" if rotated else "xyxy",
        scores=numbers[:, 0],
    )
