"""COCO and LVIS JSON: a data set of images, categories and annotations, or a list of results."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from ioukit._data import files, layout
from ioukit._data.catalog import Catalog, Column, as_keys, encode, unique_positions, within
from ioukit._data.formats import building, json_files, json_list
from ioukit._data.problems import DataError, counted, quoted, some
from ioukit._data.request import Request
from ioukit._data.tables import Detections, Federation, GroundTruth, Source
from ioukit._formulas.boxes import FORMATS
from ioukit._ops.host import converted

Array = Any
Id = int | float | str
Record = TypeVar("Record")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int | None = None
    frequency: Any = None


class _Box(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]


class _Annotation(_Box, gc=False):
    id: Id | None = None
    area: float | None = None
    iscrowd: bool | None = False
    ignore: Any = False
    attributes: Any = None


class _Result(_Box, gc=False):
    score: float
    file_name: str | None = None


class _DataSet(msgspec.Struct, Generic[Record]):
    annotations: list[Record]
    images: list[_Image] | None = None
    categories: list[_Category] | None = None


GROUND_TRUTH = _DataSet[_Annotation]


def _field(records: Sequence[Any], name: str) -> list[Any]:
    return list(map(attrgetter(name), records))


def _boxes(records: Sequence[_Box]) -> Array:
    numbers = itertools.chain.from_iterable(map(attrgetter("bbox"), records))
    return np.fromiter(numbers, np.float64, 4 * len(records)).reshape(-1, 4)


def _catalog(
    path: Path | str, key: str, entries: Sequence[Any], name: str
) -> tuple[Catalog, list[Any]]:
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
    path: Path | str, data: _DataSet[Any], request: Request
) -> tuple[Column, Column, Array | None]:
    """Each annotation's image and class, and the image sizes."""
    image = encode(_field(data.annotations, "image_id"), f"{path}: image ids")
    label = encode(_field(data.annotations, "category_id"), f"{path}: category ids")
    sizes = None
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
            request.note("undeclared_class", message)
    return image, label, sizes


def _is_data_set(content: Any) -> bool:
    return isinstance(content, dict) and "annotations" in content


def _not_coco(path: Path, content: Any, needs: str) -> DataError:
    found = (
        f"the keys {some(list(content), 5)}"
        if isinstance(content, dict) and content
        else quoted(content)
    )
    return DataError(f"{path} is not a COCO file: it needs {needs}, but has {found}")


def _federation(data: _DataSet[Any], image: Column, label: Column) -> Federation | None:
    if not data.images or data.images[0].neg_category_ids is None:
        return None
    image_of: dict[Any, int] = unique_positions(image.catalog.ids)
    listed = [
        (image_of[entry.id], entry.neg_category_ids, entry.not_exhaustive_category_ids)
        for entry in data.images
    ]
    frequency = {entry.id: entry.frequency for entry in data.categories or ()}
    return Federation.of(label.catalog, listed, frequency)


def _data_set(path: Path) -> _DataSet[_Annotation]:
    raw = files.read_bytes(path, files.MOST_BYTES)
    if data := json_files.quickly(raw, GROUND_TRUTH):
        return data
    content = json_files.parse(path, raw, or_lines=True)
    if isinstance(content, list):
        raise DataError(
            f"{path} holds a list, as detections do, but ground truth is an object with images and "
            "annotations. Are the files swapped? The ground truth comes first"
        )
    if not _is_data_set(content):
        raise _not_coco(path, content, "'images' and 'annotations'")
    return json_files.convert(path, content, GROUND_TRUTH, "COCO ground truth")


def ground_truth_of(path: Path | str, data: _DataSet[_Annotation], request: Request) -> GroundTruth:
    records = data.annotations
    image, label, sizes = _references(path, data, request)
    ids = _field(records, "id")
    if len(set(ids)) < len(ids) and (
        repeated := [key for key, n in Counter(ids).items() if n > 1 and key is not None]
    ):
        message = (
            f"{path} repeats {counted(len(repeated), 'annotation id')} ({some(repeated)}). Every "
            "annotation "
            "counts here, where pycocotools would give a wrong score."
        )
        request.note("duplicate_annotation_ids", message)
    federation = _federation(data, image, label)
    return building.table(
        request,
        Source(str(path), "lvis" if federation else "coco"),
        lambda row: f"{path}, annotations[{row}]",
        _boxes(records),
        label,
        image,
        "xywh",
        sizes=sizes,
        crowd=np.array(_field(records, "iscrowd"), bool),
        areas=np.array(_field(records, "area"), np.float64),
        ignore=[bool(r.ignore) for r in records]
        if federation
        else None,  # pycocotools does not read it.
    ).changed(federation=federation)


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
    if lines := json_files.quick_lines(raw, _Result):
        return lines
    content = json_files.parse(path, raw, or_lines=True)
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


def _detections(path: Path, request: Request) -> Detections:
    files.check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        named = b'"file_name"' in file.read(4096)  # Ultralytics makes its image ids up from these.
    columns = None if named else json_list.read_columns(path, _piece_columns, request.meanwhile)
    sizes, record = None, "record {}"
    if columns is None:
        data = _whole_results(path)
        columns = _result_columns(data if isinstance(data, list) else data.annotations)
        if not isinstance(data, list):
            columns[0], columns[1], sizes = _references(path, data, request)
            record = "annotations[{}]"
        elif data and all(names := _field(data, "file_name")):
            files_used, id_of = (
                encode(names, "file names"),
                dict(zip(names, columns[0], strict=True)),
            )
            ids = as_keys([id_of[name] for name in files_used.catalog.ids], f"{path}: image ids")
            columns[0] = Column(
                files_used.codes, Catalog(ids, list(map(str, files_used.catalog.ids)))
            )
    image, label, boxes, scores = columns
    # Scripts often save results in another layout, so the options for this side are heeded.
    told = request.own_fmt
    fmt = told if told and FORMATS[told].columns == 4 else "xywh"
    normalized = bool(request.normalized) and layout.is_normalized(boxes, request)
    source = Source(str(path), "coco")
    return building.table(
        request,
        source,
        lambda row: f"{path}, {record.format(row)}",
        boxes,
        label,
        image,
        fmt,
        normalized,
        sizes,
        scores=scores,
    )


def _turned(truth: GroundTruth, records: Sequence[_Annotation]) -> GroundTruth:
    """CVAT writes a rotated box as if upright, with its clockwise degrees among the attributes."""
    if not any(map(attrgetter("attributes"), records)):
        return truth
    turns = np.zeros(len(records))
    for row, record in enumerate(records):
        turn = type(record.attributes) is dict and record.attributes.get("rotation")
        if turn and type(turn) in (int, float):
            if not abs(turn) <= 720:
                raise DataError(
                    f"{truth.source.name}, annotations[{row}]: the rotation is {quoted(turn)}, "
                    "but must be degrees"
                )
            turns[row] = turn
    if not turns.any():
        return truth
    boxes = np.c_[converted(truth.boxes, "xywh", "cxcywh"), turns]
    return truth.changed(boxes=boxes, fmt="cxcywh_deg_cw")


def read(path: Path, paths: list[str], request: Request) -> GroundTruth | Detections:
    if request.scored:
        return _detections(path, request)
    data = _data_set(path)
    return _turned(ground_truth_of(path, data, request), data.annotations)
