"""COCO JSON: a data set of images, categories and annotations, or a list of results."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from ioukit._data.catalog import Catalog, Column, as_keys, encode, within
from ioukit._data.formats import json_files, json_list
from ioukit._data.problems import DataError, Finding, counted, quoted, some
from ioukit._data.tables import Detections, GroundTruth, Source

Array = Any
Id = int | float | str
Record = TypeVar("Record")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int | None = None


class _Box(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]


class _Annotation(_Box, gc=False):
    id: Id | None = None
    area: float | None = None
    iscrowd: bool | None = False


class _Result(_Box, gc=False):
    score: float


class _DataSet(msgspec.Struct, Generic[Record]):
    annotations: list[Record]
    images: list[_Image] | None = None
    categories: list[_Category] | None = None


def _field(records: Sequence[Any], name: str) -> list[Any]:
    return list(map(attrgetter(name), records))


def _boxes(records: Sequence[_Box]) -> Array:
    numbers = itertools.chain.from_iterable(map(attrgetter("bbox"), records))
    return np.fromiter(numbers, np.float64, 4 * len(records)).reshape(-1, 4)


def _catalog(path: Path, key: str, entries: Sequence[Any], name: str) -> tuple[Catalog, list[Any]]:
    """The declared images or categories. An entry may repeat, but an id may mean one thing only."""
    by_id: dict[Any, Any] = {}
    for entry in entries:
        earlier = by_id.setdefault(entry.id, entry)
        if earlier is not entry and getattr(earlier, name) != getattr(entry, name):
            raise DataError(
                f"{path}: two entries of {key} have the id {quoted(entry.id)}, "
                f"{quoted(getattr(earlier, name))} "
                f"and {quoted(getattr(entry, name))}. Give each an id of its own"
            )
    entries = list(by_id.values())
    names = [None if text in (None, "") else str(text) for text in _field(entries, name)]
    return Catalog(
        as_keys(by_id, f"{path}: the ids of {key}"), names if any(names) else None, True
    ), entries


def _references(
    path: Path, data: _DataSet[Any]
) -> tuple[Column, Column, Array | None, list[Finding]]:
    """Each annotation's image and class, the image sizes, and findings."""
    image = encode(_field(data.annotations, "image_id"), f"{path}: image ids")
    label = encode(_field(data.annotations, "category_id"), f"{path}: category ids")
    sizes, findings = None, []
    if data.images:
        catalog, entries = _catalog(path, "images", data.images, "file_name")
        image, missing = within(image, catalog)
        if missing:
            row = int(np.argmax(image.codes >= len(catalog)))
            raise DataError(
                f"{path}, annotations[{row}]: the image_id "
                f"{quoted(data.annotations[row].image_id)} is "
                "not in images. Add the image, or remove its annotations"
            )
        sizes = np.array([(entry.width or math.nan, entry.height or math.nan) for entry in entries])
    if data.categories:
        label, missing = within(label, _catalog(path, "categories", data.categories, "name")[0])
        if missing:
            message = (
                f"{path} uses category ids that its categories do not list: {some(missing)}. They "
                "count as classes."
            )
            findings.append(Finding("undeclared_class", message))
    return image, label, sizes, findings


def _is_data_set(content: Any) -> bool:
    return isinstance(content, dict) and "annotations" in content


def _not_coco(path: Path, content: Any, needs: str) -> DataError:
    found = (
        f"the keys {some(list(content), 5)}"
        if isinstance(content, dict) and content
        else quoted(content)
    )
    return DataError(f"{path} is not a COCO file: it needs {needs}, but has {found}")


def read_ground_truth(path: Path) -> GroundTruth:
    raw = path.read_bytes()
    data = json_files.quickly(raw, _DataSet[_Annotation])
    if data is None:
        content = json_files.parse(path, raw)
        if isinstance(content, list):
            raise DataError(
                f"{path} holds a list, as detections do, but ground truth is an object with "
                "images and "
                "annotations. Are the files swapped? The ground truth comes first"
            )
        if not _is_data_set(content):
            raise _not_coco(path, content, "'images' and 'annotations'")
        data = json_files.convert(path, content, _DataSet[_Annotation], "COCO ground truth")
    del raw
    records = data.annotations
    image, label, sizes, findings = _references(path, data)
    ids = _field(records, "id")
    if len(set(ids)) < len(ids) and (
        repeated := [key for key, n in Counter(ids).items() if n > 1 and key is not None]
    ):
        message = (
            f"{path} repeats {counted(len(repeated), 'annotation id')} ({some(repeated)}). Every "
            "annotation "
            "counts here, where pycocotools would give a wrong score."
        )
        findings.append(Finding("duplicate_annotation_ids", message))
    table = GroundTruth(
        _boxes(records),
        label,
        image,
        fmt="xywh",
        crowd=np.array(_field(records, "iscrowd"), bool),
        areas=np.array(_field(records, "area"), np.float64),
        _source=Source(str(path), "coco", tuple(findings)),
        _locate=lambda row: f"{path}, annotations[{row}]",
    )
    return table.changed(sizes=sizes)


def _result_columns(records: Sequence[_Result]) -> list[Array]:
    ids = [np.array(_field(records, name), object) for name in ("image_id", "category_id")]
    return [*ids, _boxes(records), np.array(_field(records, "score"), np.float64)]


def _piece_columns(piece: bytearray) -> list[Array] | None:
    records = json_files.quickly(piece, list[_Result])
    return None if records is None else _result_columns(records)


def _whole_results(path: Path) -> _DataSet[_Result] | list[_Result]:
    raw = path.read_bytes()
    data = json_files.quickly(raw, _DataSet[_Result] | list[_Result])
    if data is not None:
        return data
    content = json_files.parse(path, raw)
    if not isinstance(content, list) and not _is_data_set(content):
        raise _not_coco(
            path, content, "a list of results with image_id, category_id, bbox and score"
        )
    records = content if isinstance(content, list) else content["annotations"]
    if (
        isinstance(records, list)
        and records
        and all(isinstance(r, dict) and "bbox" in r and "score" not in r for r in records)
    ):
        raise DataError(
            f"{path} has no scores, so it looks like ground truth. Are the files swapped? "
            "The detections come second, and each needs a 'score'"
        )
    kind = list[_Result] if isinstance(content, list) else _DataSet[_Result]
    return json_files.convert(path, content, kind, "COCO results")


def read_detections(path: Path, meanwhile: Callable[[], object]) -> Detections:
    columns = json_list.read_columns(path, _piece_columns, meanwhile)
    findings: list[Finding] = []
    sizes, record = None, "record {}"
    if columns is None:
        data = _whole_results(path)
        columns = _result_columns(data if isinstance(data, list) else data.annotations)
        if not isinstance(data, list):
            columns[0], columns[1], sizes, findings = _references(path, data)
            record = "annotations[{}]"
    image, label, boxes, scores = columns
    table = Detections(
        boxes,
        label,
        image,
        scores=scores,
        fmt="xywh",
        _source=Source(str(path), "coco", tuple(findings)),
        _locate=lambda row: f"{path}, {record.format(row)}",
    )
    return table.changed(sizes=sizes)
