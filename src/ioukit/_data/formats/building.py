"""The last steps that readers share: from their columns to a table."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, Column, Key, encode, within
from ioukit._data.formats.lines import number_or_none
from ioukit._data.problems import DataError, quoted
from ioukit._data.request import Request
from ioukit._data.tables import Detections, GroundTruth, Source
from ioukit._ops.host import converted

Array = Any


def numbered(words: Column) -> Column:
    """Class words as numbers if all are whole numbers, as in `3` or `3.0`."""
    values = [number_or_none(str(word)) for word in words.catalog.ids]
    if not all(value is not None and 0 <= value < 2**31 and value % 1 == 0 for value in values):
        return words
    column = encode(values, "class numbers")
    return Column(column.codes[words.codes], column.catalog)


def is_numbered(labels: Column) -> bool:
    return all(isinstance(key, int) for key in labels.catalog.ids)


def named_images(codes: Array, names: Sequence[Key], declared: bool = False) -> Column:
    """Images that are known by their file's name alone."""
    return Column(np.asarray(codes, np.int32), Catalog(names, list(map(str, names)), declared))


def table(
    request: Request,
    source: Source,
    locate: Callable[[int], str],
    boxes: Array,
    labels: Any,
    images: Any,
    fmt: str,
    normalized: bool = False,
    sizes: Array | None = None,
    **columns: Any,
) -> Any:
    kind = Detections if request.scored else GroundTruth
    made = kind(boxes, labels, images, fmt=fmt, _source=source, _locate=locate, **columns)
    if sizes is not None:
        sizes = np.array(sizes, np.float64).reshape(-1, 2)
        sizes[~((sizes > 0) & (sizes < math.inf))] = math.nan
    return made.changed(normalized=normalized, sizes=sizes)


def extent(points: Array) -> list[float]:
    """The xyxy box around a shape's points. NaN spreads."""
    return [*np.min(points, axis=0), *np.max(points, axis=0)]


class Shapes:
    """Collects the images and objects of a format that is read one record at a time."""

    def __init__(self, request: Request, source: Source) -> None:
        self.request, self.source = request, source
        self.sizes: list[tuple[float, float]] = []
        self.boxes: list[Sequence[float]] = []
        self.labels: list[str] = []
        self.images: list[int] = []
        self.turns: dict[int, float] = {}
        """By row, where a box is turned."""
        self.others: Counter[str] = Counter()
        """Shapes that were not boxes, by what became of them."""

    def add_image(self, width: object, height: object) -> int:
        self.sizes.append(
            (number_or_none(str(width)) or math.nan, number_or_none(str(height)) or math.nan)
        )
        return len(self.sizes) - 1

    def add(
        self, image: int, label: str | None, box: Sequence[Any], where: Callable[[], str]
    ) -> None:
        if not (label := (label or "").strip()):
            raise DataError(f"{where()}: the class name is missing")
        try:
            self.boxes.append(tuple(map(float, box)))
        except (TypeError, ValueError):
            numbers = [
                number for value in box if (number := number_or_none(str(value))) is not None
            ]
            if len(numbers) < len(box):
                raise DataError(
                    f"{where()}: the box is {quoted(list(box))}, but must be numbers"
                ) from None
            self.boxes.append(numbers)
        self.labels.append(label)
        self.images.append(image)

    def turn_last(self, degrees: str | None, where: Callable[[], str]) -> None:
        """Turns the newest xyxy box clockwise about its centre, as CVAT does."""
        if (turn := number_or_none(degrees or "0")) is None:
            raise DataError(f"{where()}: the rotation is {quoted(degrees)}, but must be a number")
        if turn:
            self.turns[len(self.boxes) - 1] = turn

    def table(
        self,
        catalog: Catalog,
        places: Sequence[str],
        classes: Sequence[str] = (),
        fmt: str = "xyxy",
        **columns: Any,
    ) -> GroundTruth:
        """`places` names, for each image, where its objects are written."""
        if self.others:
            counts = ", ".join(f"{count:,} {what}" for what, count in self.others.items())
            self.request.note(
                "other_shapes", f"{self.source.name} has shapes that are not boxes: {counts}."
            )
        labels = encode(self.labels, "class names")
        if classes:
            labels = within(labels, Catalog(list(dict.fromkeys(classes)), declared=True))[0]

        def locate(row: int) -> str:
            return (
                f"{places[self.images[row]]}, object "
                f"{self.images[: row + 1].count(self.images[row])}"
            )

        boxes = np.array(self.boxes)
        if self.turns:
            boxes = np.c_[converted(boxes, fmt, "cxcywh"), np.zeros(len(boxes))]
            fmt = "cxcywh_deg_cw"
            boxes[list(self.turns), 4] = list(self.turns.values())
        images = Column(np.array(self.images, np.int32), catalog)
        return table(
            self.request,
            self.source,
            locate,
            boxes,
            labels,
            images,
            fmt,
            sizes=self.sizes,
            **columns,
        )
