"""Tells which format a file or folder is in, and hands it to that format's reader."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ioukit._data import files
from ioukit._data.formats import (
    by_class,
    coco,
    cvat,
    delimited,
    dota,
    labelme,
    mot,
    parquet,
    text,
    voc,
    yolo,
)
from ioukit._data.formats.lines import fields, number_or_none
from ioukit._data.problems import DataError
from ioukit._data.request import Request
from ioukit._ops.options import box_format, choice


class Reader(NamedTuple):
    read: Callable[[Any, list[str], Request], Any]
    """From the path given, the files in it and the request to a table."""
    sides: tuple[str, ...]
    suffix: str | None = None
    """The extension of the files that it reads, if it takes a folder of them."""


_BOTH = ("gt", "det")
READERS = {
    "coco": Reader(coco.read, _BOTH),
    "lvis": Reader(coco.read, _BOTH),
    "voc": Reader(voc.read, ("gt",), "xml"),
    "cvat": Reader(cvat.read, ("gt",)),
    "labelme": Reader(labelme.read, ("gt",), "json"),
    "yolo": Reader(text.read, _BOTH, "txt"),
    "yolo-obb": Reader(text.read, _BOTH, "txt"),
    "text": Reader(text.read, _BOTH, "txt"),
    "comp4": Reader(by_class.read, ("det",), "txt"),
    "dota": Reader(dota.read, _BOTH, "txt"),
    "mot": Reader(mot.read, _BOTH),
    "csv": Reader(delimited.read, _BOTH),
    "openimages": Reader(delimited.read, _BOTH),
    "parquet": Reader(parquet.read, _BOTH),
}
_SUFFIXES = ("xml", "json", "txt", "csv", "parquet", "jsonl")
_NOT_LABELS = re.compile(
    r"(classes|labels|labelmap|label_map|predefined_classes|train|val|valid|test|trainval|images|notes|readme.*|license|requirements)\.(txt|json)",
    re.I,
)
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")


def _head(path: files.PathLike) -> bytes:
    with open(path, "rb") as file:
        return file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").lstrip()


def _first_row(head: bytes) -> list[str]:
    """The fields of the first line that has four numbers."""
    for line in head.decode("utf-8", "replace").splitlines()[:50]:
        row = fields(line)
        if sum(number_or_none(field) is not None for field in row) >= 4:
            return row
    return []


def _is_stray(path: str) -> bool:
    """By its name, unless it holds boxes: an image may be called `train.jpg`."""
    if not _NOT_LABELS.fullmatch(path[path.rfind(os.sep) + 1 :]):
        return False
    head = _head(path)
    return (
        b'"shapes"' not in head
        and b'"images"' not in head
        and (head[:1] in b"[{" or not _first_row(head))
    )


def _text_format(paths: list[str], alone: bool) -> str:
    if any(by_class.NAME.fullmatch(Path(path).stem) for path in paths[:20]):
        return "comp4"
    row = next(filter(None, (_first_row(_head(path)) for path in itertools.islice(paths, 200))), [])
    is_number = [number_or_none(field) is not None for field in row]
    if len(row) > 8 and all(is_number[:8]) and not is_number[8]:
        return "dota"
    if alone and delimited.has_header(_head(paths[0]).decode("utf-8", "replace")):
        return "csv"
    if mot.fits(row) and (alone or Path(paths[0]).name == "gt.txt" or row[-3:] == ["-1"] * 3):
        return "mot"
    return "csv" if alone and paths[0].lower().endswith((".csv", ".tsv")) else "text"


def _recognised(paths: list[str]) -> str:
    head, alone = _head(paths[0]), len(paths) == 1
    if head.startswith(_ARCHIVES):
        raise DataError(f"{paths[0]} is an archive or a spreadsheet: unpack it, or save it as CSV")
    if head.startswith(b"PAR1"):
        return "parquet"
    suffix = paths[0].rpartition(".")[2].lower()
    if head.startswith(b"<") or suffix == "xml":
        return "cvat" if alone and re.search(rb"<annotations[\s>]", head) else "voc"
    if suffix in ("json", "jsonl", "ndjson") or (
        suffix != "txt" and re.match(rb"[\[{]\s*[\]{\"]", head)
    ):
        return (
            "labelme"
            if not alone or (b'"shapes"' in head and b'"annotations"' not in head)
            else "coco"
        )
    return _text_format(paths, alone)


def _files_in(folder: Path, request: Request) -> list[str]:
    by_suffix = defaultdict(list)
    for path in files.walk(folder):
        if (suffix := path.rpartition(".")[2].lower()) in _SUFFIXES and not _is_stray(path):
            by_suffix[suffix].append(path)
    if request.file_format and (suffix := READERS[request.file_format].suffix or ""):
        by_suffix = defaultdict(list, {suffix: by_suffix[suffix]})
    second: list[str]
    most, second, *_ = *sorted(by_suffix.values(), key=len, reverse=True), [], []
    if 2 * len(second) > len(most):
        raise DataError(
            f"{folder} holds both {Path(most[0]).name} and {Path(second[0]).name}: name the file, "
            f"or choose with {request.flag('file_format')}"
        )
    if not most and not (request.scored and not any(files.walk(folder))):
        raise DataError(f"{folder} holds no label files ({', '.join(_SUFFIXES)})")
    return most


def read(path: Path, request: Request) -> Any:
    """The table in a file, a folder, or the folder that a YOLO data set's YAML file names."""
    if request.fmt is not None:
        box_format(request.fmt)
    if request.file_format is not None:
        usable = [name for name, reader in READERS.items() if request.side in reader.sides]
        if "file_format" in request.for_both and request.file_format in READERS.keys() - usable:
            request.file_format = None
        else:
            choice("file_format", request.file_format, usable)
    if not request.scored and (path / "data.yaml").is_file():
        with contextlib.suppress(DataError):  # Then the folders must speak for themselves.
            path = yolo.validation_labels(path / "data.yaml", request)
    if path.suffix.lower() in (".yaml", ".yml") and not request.scored:
        path = yolo.validation_labels(path, request)
    if path.is_dir():
        path = mot.file_in(path, request) or files.label_folder(path)
    elif path.stat() and not path.is_file():
        raise DataError(f"{path} is a pipe or a device: save its content to a file")
    paths = _files_in(path, request) if path.is_dir() else [str(path)]
    seen = _recognised(paths) if paths else "text"
    name = request.file_format or seen
    if (
        "file_format" in request.for_both
        and not {READERS[seen].suffix, READERS[name].suffix} <= {"txt"}
        and seen != "text"
    ):
        name, request.file_format = seen, None  # This side says for itself what it is.
    reader = READERS[name]
    if request.side not in reader.sides:
        holds = "ground truth" if request.scored else "detections"
        raise DataError(
            f"{path} holds {holds} ({name}). Are the inputs swapped? The ground truth comes first"
        )
    if reader.suffix is None and len(paths) != 1:
        raise DataError(f"{path} holds {len(paths)} files, but {name} is read from one: name it")
    return reader.read(path if reader.suffix else Path(paths[0]), paths, request)
