"""Class names, and maps from one set of classes to another."""

from __future__ import annotations

import contextlib
import csv
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ioukit._data import files
from ioukit._data.catalog import Catalog, Column, Key, as_key, encode, loose, positions
from ioukit._data.formats import json_files
from ioukit._data.linking import first_found, link_classes
from ioukit._data.problems import DataError, Finding, quoted, some
from ioukit._data.tables import Detections, class_catalog

_NAME_FILES = (
    "data.yaml",
    "data.yml",
    "dataset.yaml",
    "obj.names",
    "classes.txt",
    "classes.names",
    "_darknet.labels",
)
_MOST_YAML_BYTES = 16 << 20
_UNUSED_COCO_IDS = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
COCO_80_TO_91: dict[Key, Key] = dict(
    enumerate(k for k in range(1, 91) if k not in _UNUSED_COCO_IDS)
)


def read_structure(path: Path) -> Any:
    """YAML or JSON. In YAML every value stays text, so `no` is a class and no tag runs code."""
    if path.suffix.lower() == ".json":
        return json_files.parse(path, files.read_bytes(path))
    import yaml

    try:
        return yaml.load(files.read_text(path, _MOST_YAML_BYTES), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise DataError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise DataError(f"{path} nests its YAML too deeply") from None


def is_structured(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def lines_of(path: files.PathLike) -> list[str]:
    return [line for line in map(str.strip, files.read_text(path).splitlines()) if line]


def _flat_mapping(path: Path, content: Any, what: str) -> dict[Key, Key]:
    pairs = dict(enumerate(content)) if isinstance(content, list) else content
    if (
        not isinstance(pairs, dict)
        or not pairs
        or not all(isinstance(x, str | int) for x in pairs.values())
    ):
        raise DataError(f"{path} must hold {what}")
    return {loose(key): value for key, value in pairs.items()}


def read_names(names: Any) -> Catalog:
    """From a list, a mapping, or a file: one name a line, or YAML or JSON with `names`."""
    if not isinstance(names, str | os.PathLike):
        return class_catalog(names)
    path = Path(names)
    if not is_structured(path):
        return class_catalog(lines_of(path))
    content = read_structure(path)
    listed = _flat_mapping(
        path,
        content.get("names", content) if isinstance(content, dict) else content,
        "class names under 'names'",
    )
    if not all(isinstance(key, int) for key in listed):
        raise DataError(f"{path} must hold class names under 'names'")
    return class_catalog({key: str(name) for key, name in listed.items()})


def names_beside(folder: Path, depth: int) -> Path | None:
    """The names file in a label folder, or as far above it as YOLO data sets keep theirs."""
    folder = folder.absolute()
    for place in [folder, *folder.parents][: depth + 1]:
        present = {
            name.lower(): place / name
            for name in os.listdir(place)
            if not name.lower().endswith(".txt") or name.lower() in _NAME_FILES
        }
        for name in _NAME_FILES:
            if name in present:
                return present[name]
        others = [
            path for path in present.values() if path.suffix in (".yaml", ".yml") and path.is_file()
        ]
        if len(others) == 1 and re.search(rb"(?m)^names:", files.read_bytes(others[0])):
            return others[0]
    return None


def _pair(line: str) -> list[str] | None:
    """Its two cells, by the first separator that gives two. White space counts only alone."""
    marks = [mark for mark in "\t;,=:" if mark in line] or [" "]
    for mark in ["\t"] if "->" in line else marks:
        with contextlib.suppress(csv.Error):
            cells = next(
                csv.reader([line.replace("->", "\t")], delimiter=mark, skipinitialspace=True)
            )
            if len(pair := [cell.strip() for cell in cells if cell.strip()]) == 2:
                return pair
    return None


def read_class_map(given: Any) -> dict[Key, Key]:
    """From the detections' ids or names to the ground truth's."""
    if isinstance(given, Mapping):
        return {
            loose(as_key(key, "class_map")): as_key(value, "class_map")
            for key, value in given.items()
        }
    if given == "coco80-to-91":
        return COCO_80_TO_91
    path = Path(given)
    if is_structured(path):
        return _flat_mapping(
            path,
            read_structure(path),
            "a mapping from the detections' classes to the ground truth's",
        )
    mapping: dict[Key, Key] = {}
    for line in lines_of(path):
        if (pair := _pair(line)) is None:
            raise DataError(f"{path}: {quoted(line)} must be two classes with a comma between them")
        mapping[loose(pair[0])] = pair[1]
    return mapping


def mapped(found: Detections, class_map: Mapping[Key, Key]) -> Detections:
    """The detections with their classes, known by id or name, replaced by the ground truth's."""
    catalog = found.label.catalog
    keys, values = list(class_map), list(class_map.values())
    links = link_classes(Catalog(catalog.shown()), Catalog(keys), [])
    links = first_found(links, positions(catalog.ids, keys))
    targets = [
        shown if at < 0 else values[at] for at, shown in zip(links, catalog.shown(), strict=True)
    ]
    column = encode(targets, "class_map")
    source = replace(found.source, numbered_classes=False)
    if len(found) and (links < 0).all():
        message = (
            f"The class map changed nothing: it maps from {some(keys) or 'no class'}, and the "
            f"detections have {some(catalog.shown())}. Their classes go in the first column."
        )
        source = replace(source, findings=(*source.findings, Finding("unused_class_map", message)))
    return found.changed(
        label=Column(column.codes[found.label.codes], column.catalog), source=source
    )
