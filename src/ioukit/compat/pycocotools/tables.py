"""From pycocotools' objects to ioukit's tables."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ioukit._data.problems import DataError
from ioukit._data.tables import Detections, GroundTruth, Source

Array = Any


class Numbered(NamedTuple):
    table: Any
    ids: Array
    """Each row's annotation id."""


def boxes_of(records: Sequence[dict[str, Any]]) -> Array:
    numbers = np.fromiter(
        itertools.chain.from_iterable(map(itemgetter("bbox"), records)), np.float64
    )
    if len(numbers) != 4 * len(records):
        raise DataError("each bbox must have 4 numbers")
    boxes = numbers.reshape(-1, 4)
    if not np.isfinite(numbers).all():  # pycocotools would let such a box match anything.
        record = records[int(np.isfinite(boxes).all(axis=1).argmin())]
        raise DataError(
            f"the annotation {record.get('id')} has the box {record['bbox']}, which is not finite"
        )
    return boxes


def numbered(coco: Any, image_ids: Sequence[Any], scored: bool) -> Numbered:
    """At least these images' annotations. An untouched file needs no dicts."""
    untouched = getattr(coco, "_untouched", None)
    if (
        untouched is not None
        and (whole := untouched.numbered(scored))
        and 8 * len(image_ids) > len(whole.table.image.catalog)
    ):
        return whole
    records = [record for key in image_ids for record in coco.imgToAnns.get(key, ())]
    boxes = boxes_of(records)
    labels, images, ids = (
        [record.get(key) for record in records] for key in ("category_id", "image_id", "id")
    )
    source = Source("cocoDt" if scored else "cocoGt", checked=False)
    # A result's area is its mask's, if the results were loaded by their masks.
    areas = np.array([record.get("area") for record in records], np.float64)
    table: Any
    if scored:
        scores = np.fromiter(map(itemgetter("score"), records), np.float64, len(records))
        table = Detections(
            boxes, labels, images, scores=scores, fmt="xywh", _source=source
        ).changed(areas=areas)
    else:
        crowd = np.array([record.get("iscrowd", 0) for record in records], bool)
        table = GroundTruth(
            boxes,
            labels,
            images,
            fmt="xywh",
            crowd=crowd,
            areas=areas,
            _source=source,
        )
    return Numbered(table, np.array(ids))
