"""`pycocotools.coco`. A file's dicts are built only once something asks for them."""

from __future__ import annotations

import copy
import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data import files
from ioukit._data.catalog import positions
from ioukit._data.formats import coco as reader
from ioukit._data.formats import json_files
from ioukit._data.problems import DataError, some
from ioukit._data.request import Request
from ioukit.compat.pycocotools import original
from ioukit.compat.pycocotools.tables import Numbered

_VIEWS = ("dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs")
_RESULT_KEYS = {b"image_id", b"category_id", b"bbox", b"score"}


def _listed(given: Any) -> Any:
    return (
        given
        if hasattr(given, "__iter__") and hasattr(given, "__len__") and not isinstance(given, str)
        else [given]
    )


def _parsed(path: Any, content: bytes) -> Any:
    return json_files.quickly(content, Any) or json_files.parse(Path(path), content)


def _completed(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Adds, in place as pycocotools does, what makes a result an annotation."""
    for number, result in enumerate(results, 1):
        x, y, width, height = result["bbox"]
        if "segmentation" not in result:
            result["segmentation"] = [[x, y, x, y + height, x + width, y + height, x + width, y]]
        result["area"], result["id"], result["iscrowd"] = width * height, number, 0
    return results


class _DataSetFile:
    def __init__(self, path: Any) -> None:
        self.path, self.content = os.fspath(path), files.read_bytes(path, files.MOST_BYTES)

    @functools.cached_property
    def _table(self) -> Numbered | None:
        """None for a file that needs its dicts: to be understood, or to have its fault named."""
        data: Any = json_files.quickly(self.content, reader.GROUND_TRUTH)
        try:
            table = (
                data
                and data.images
                and data.categories
                and reader.ground_truth_of(self.path, data, Request("gt"))
            )
        except DataError:
            return None
        if not table or len(table.label.catalog) != len(data.categories):
            return None
        return Numbered(
            table.changed(ignore=np.zeros(len(table), bool)),
            np.array([r.id for r in data.annotations]),
        )

    def numbered(self, scored: bool) -> Numbered | None:
        return None if scored else self._table

    def dataset(self) -> dict[str, Any]:
        dataset = _parsed(self.path, self.content)
        assert isinstance(dataset, dict), f"annotation file format {type(dataset)} not supported"
        return dataset


class _ResultsFile:
    def __init__(self, truth: COCO, table: Any) -> None:
        self.truth, self.table = truth, table

    def numbered(self, scored: bool) -> Numbered | None:
        return Numbered(self.table, np.arange(1, len(self.table) + 1)) if scored else None

    def dataset(self) -> dict[str, Any]:
        columns = self.table.image_ids, self.table.labels, self.table.boxes, self.table.scores
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return _results_set(
            self.truth,
            [{"image_id": i, "category_id": c, "bbox": b, "score": s} for i, c, b, s in rows],
        )


def _results_set(truth: Any, results: list[dict[str, Any]]) -> dict[str, Any]:
    own = truth.dataset
    return {
        "info": copy.deepcopy(own.get("info", {})),
        "images": list(own["images"]),
        "categories": list(map(dict, own["categories"])),
        "annotations": _completed(results),
    }


def _check_images(used: Any, truth: Any) -> None:
    known = truth.imgs if "imgs" in vars(truth) else set(truth.getImgIds())
    if missing := [key for key in used if key not in known]:
        unknown = [
            key for key, at in zip(missing, positions(missing, list(known)), strict=True) if at < 0
        ]
        raise AssertionError(
            "Results do not correspond to current coco set: it has no image "
            f"{some(unknown or missing)}"
        )


def _plain_results(truth: Any, path: Path) -> Any:
    """The file as a table, unless it has more in it than a table holds."""
    with path.open("rb") as file:
        if set(re.findall(rb'"(\w+)"\s*:', file.read(1 << 16))) != _RESULT_KEYS:
            return None
    try:
        return reader.read(path, [], Request("det", meanwhile=truth.getImgIds))
    except DataError:
        return None


def _from_original(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(original.module("coco").COCO, name)(
        self, *args, **kwargs
    )


class COCO:
    """A COCO data set or set of results, with pycocotools' attributes and methods."""

    _untouched: _DataSetFile | _ResultsFile | None = None

    def __init__(self, annotation_file: Any = None) -> None:
        if annotation_file is None:
            self.dataset: dict[str, Any] = {}
            COCO.createIndex(self)
        else:
            self._untouched = _DataSetFile(annotation_file)
            if type(self).createIndex is not COCO.createIndex:
                self._open()

    def _open(self) -> None:
        """From here on the dicts are the truth, as whoever holds them may change them."""
        if (untouched := self._untouched) is not None:
            dataset, self._untouched = untouched.dataset(), None
            self.dataset = dataset
            self.createIndex()

    def __getattr__(self, name: str) -> Any:
        if name not in _VIEWS or self._untouched is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._open()
        return getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _VIEWS:
            self._open()
        super().__setattr__(name, value)

    def createIndex(self) -> None:
        annotations = self.dataset.get("annotations", ())
        self.anns = {record["id"]: record for record in annotations if "id" in record}
        self.imgs = {image["id"]: image for image in self.dataset.get("images", ())}
        self.cats = {category["id"]: category for category in self.dataset.get("categories", ())}
        by_image, by_class = defaultdict(list), defaultdict(list)
        for record in annotations:
            by_image[record["image_id"]].append(record)
        for record in annotations if "categories" in self.dataset else ():
            by_class[record["category_id"]].append(record["image_id"])
        self.imgToAnns, self.catToImgs = by_image, by_class

    def _table(self) -> Any:
        whole = self._untouched and self._untouched.numbered(False)
        return whole.table if whole else None

    def info(self) -> None:
        for key, value in self.dataset["info"].items():
            print(f"{key}: {value}")

    def getAnnIds(
        self, imgIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None
    ) -> list[Any]:
        images, classes = _listed(imgIds), set(_listed(catIds))
        records = (
            [r for key in images for r in self.imgToAnns.get(key, ())]
            if len(images)
            else self.dataset["annotations"]
        )
        return [
            record["id"]
            for record in records
            if (not classes or record["category_id"] in classes)
            and (not len(areaRng) or areaRng[0] < record["area"] < areaRng[1])
            and (iscrowd is None or record["iscrowd"] == iscrowd)
        ]

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        filters = zip(
            ("name", "supercategory", "id"), map(_listed, (catNms, supNms, catIds)), strict=True
        )
        wanted = {key: values for key, values in filters if len(values)}
        if not wanted and (table := self._table()):
            return list(table.label.catalog.ids)
        return [
            entry["id"]
            for entry in self.dataset["categories"]
            if all(entry[key] in values for key, values in wanted.items())
        ]

    def getImgIds(self, imgIds: Any = (), catIds: Any = ()) -> list[Any]:
        images, classes = _listed(imgIds), _listed(catIds)
        if not len(images) and not len(classes):
            return list(table.image.catalog.ids if (table := self._table()) else self.imgs)
        sets = [set(images)] * bool(len(images)) + [set(self.catToImgs[key]) for key in classes]
        return list(sets[0].intersection(*sets[1:]))

    def loadAnns(self, ids: Any = ()) -> list[dict[str, Any]]:
        return [self.anns[key] for key in _listed(ids)]

    def loadCats(self, ids: Any = ()) -> list[dict[str, Any]]:
        return [self.cats[key] for key in _listed(ids)]

    def loadImgs(self, ids: Any = ()) -> list[dict[str, Any]]:
        return [self.imgs[key] for key in _listed(ids)]

    def loadNumpyAnnotations(self, data: Any) -> list[dict[str, Any]]:
        """From rows of image id, x, y, width, height, score and class."""
        return [
            {"image_id": int(i), "bbox": box, "score": s, "category_id": int(c)}
            for i, *box, s, c in data.tolist()
        ]

    def loadRes(self, resFile: Any) -> Any:
        """Results from a path, a list of dicts or an (N, 7) array. An empty list is fine."""
        loaded = COCO.__new__(COCO)
        if isinstance(resFile, str | os.PathLike):
            if table := _plain_results(self, Path(resFile)):
                _check_images(table.image.catalog.ids, self)
                loaded._untouched = _ResultsFile(self, table)
                return loaded
            resFile = _parsed(resFile, files.read_bytes(resFile, files.MOST_BYTES))
        results = (
            COCO.loadNumpyAnnotations(self, resFile) if isinstance(resFile, np.ndarray) else resFile
        )
        assert isinstance(results, list), "results in not an array of objects"
        if results and ("caption" in results[0] or not len(results[0].get("bbox", ()))):
            return original.module("coco").COCO.loadRes(self, results)
        loaded.dataset = _results_set(self, results)
        _check_images({result["image_id"] for result in results}, self)
        loaded.createIndex()
        return loaded

    annToRLE, annToMask, showAnns, download = map(
        _from_original, ("annToRLE", "annToMask", "showAnns", "download")
    )
