"""Reading files within the size limits, and finding the label files in a folder."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ioukit._data.problems import DataError, some

PathLike = str | os.PathLike[str]
MOST_BYTES = 16 << 30
"""For a file that holds a whole data set."""
MOST_SMALL_BYTES = 256 << 20
"""For one image's labels, or a list of names or sizes."""
MOST_FILES = 10_000_000
_LABEL_FOLDERS = ("labels", "annotations", "labeltxt")
_SPLIT = re.compile(r"(train|val|valid|validation|test)[-_]?\d*|obj_.+_data", re.I)


def check_size(path: PathLike, size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise DataError(f"{path} has {size:,} bytes, over the limit of {most:,} for such a file")


def read_bytes(path: PathLike, most: int = MOST_SMALL_BYTES) -> bytes:
    with open(path, "rb", buffering=0) as file:
        check_size(path, os.fstat(file.fileno()).st_size, most)
        return file.readall()


def read_text(path: PathLike, most: int = MOST_SMALL_BYTES) -> str:
    try:
        text = read_bytes(path, most).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8"
        ) from None
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text. Save the file as UTF-8")
    return text


def _visible(folder: PathLike) -> list[os.DirEntry[str]]:
    """A folder's entries in name order, without hidden ones and those that macOS adds."""
    with os.scandir(folder) as listing:
        shown = [entry for entry in listing if not entry.name.startswith((".", "__MACOSX"))]
    return sorted(shown, key=lambda entry: entry.name)


def walk(folder: Path) -> Iterator[str]:
    """The visible files below a folder, in name order."""
    seen, waiting, count = set(), [str(folder)], 0
    while waiting:
        current = waiting.pop()
        if (real := os.path.realpath(current)) in seen:
            continue
        seen.add(real)
        entries = _visible(current)
        if (count := count + len(entries)) > MOST_FILES:
            raise DataError(f"{folder} has over {MOST_FILES:,} files, which is the limit")
        waiting += [entry.path for entry in reversed(entries) if entry.is_dir()]
        yield from (entry.path for entry in entries if entry.is_file())


def label_folder(folder: Path) -> Path:
    """From a data set's root, or a folder that only wraps it, the one that its labels are in."""
    while True:
        entries = _visible(folder)
        children = {entry.name.lower(): Path(entry) for entry in entries if entry.is_dir()}
        inner = [children[name] for name in _LABEL_FOLDERS if name in children]
        splits = sorted(child.name for name, child in children.items() if _SPLIT.fullmatch(name))
        if len(splits) > 1 and not inner:
            raise DataError(
                f"{folder} holds several splits ({some(splits)}): name the folder of the one to "
                "evaluate"
            )
        inner += [children[name.lower()] for name in splits if name.startswith("obj_")]  # CVAT's.
        if not (inner or len(children) == len(entries) == 1):
            return folder
        folder = next(iter(inner or children.values()))


def stems(files: list[str]) -> list[str]:
    """What each file's image is called: its name, or where names repeat, its path among them."""
    names = [file[file.rfind(os.sep) + 1 :].rpartition(".")[0] for file in files]
    if len(set(names)) < len(names):
        root = os.path.commonpath([os.path.dirname(os.path.abspath(file)) for file in files])
        names = [
            os.path.relpath(file, root).replace(os.sep, "/").rpartition(".")[0] for file in files
        ]
    if len(set(names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise DataError(f"{root} has two files for the image {twice!r}: remove one")
    return names
