"""Ground truth and detections as columns, checked once when they are made."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ioukit._data.catalog import Catalog, Column, Key, as_keys, encode, unique_positions, within
from ioukit._data.problems import DataError, Finding, counted, some
from ioukit._ops.checks import fault, first_invalid, with_columns
from ioukit._ops.host import quad_areas
from ioukit._ops.libraries import on_numpy, to_numpy
from ioukit._ops.options import box_format

Array = Any
Names = Mapping[Any, str] | Sequence[str]
T = TypeVar("T", bound="Table")


@dataclass(frozen=True)
class Source:
    """Where a table came from, for messages."""

    name: str
    file_format: str | None = None
    findings: tuple[Finding, ...] = ()
    numbered_classes: bool = False
    """Whether labels are places in some list of names, as opposed to ids that a data set gave."""
    omits_empty_images: bool = False
    checked: bool = True
    """False if the boxes were checked before, or must not be."""
    first_frame: int | None = None
    """The number of a video's first frame, if the format fixes it."""


class Federation(NamedTuple):
    """What LVIS adds. Each pair is an image's and a class's index in their catalogs."""

    absent: Array
    incomplete: Array
    frequency: Array
    """For each class: `r`are, `c`ommon or `f`requent."""

    @classmethod
    def of(
        cls, classes: Catalog, images: Sequence[Sequence[Any]], frequency: Mapping[Any, Any]
    ) -> Federation:
        """`images` has each one's index, its absent classes and its incomplete classes."""
        index = unique_positions(classes.ids)
        absent, incomplete = (
            np.array(
                [(own[0], index[key]) for own in images for key in own[k] or () if key in index],
                np.intp,
            ).reshape(-1, 2)
            for k in (1, 2)
        )
        return cls(absent, incomplete, np.array([str(frequency.get(k)) for k in classes.ids], str))


def class_catalog(names: Names) -> Catalog:
    """From a mapping of ids to names, or a list in which a name's place is its id."""
    if isinstance(names, str):
        raise TypeError(f"class names must be a list or a mapping, not the text {names!r}")
    pairs = dict(names if isinstance(names, Mapping) else enumerate(names))
    return Catalog(as_keys(pairs, "class ids"), list(map(str, pairs.values())), declared=True)


class Table:
    """What ground truth and detections have in common."""

    _NAME = ""
    _COLUMNS: tuple[str, ...] = ()
    normalized = False
    """Whether the boxes are shares of their image's size, which is not known."""
    sizes: Array | None = None
    """Each catalogued image's width and height, NaN where unknown."""
    usual_size = (math.nan, math.nan)
    areas: Array = None
    """What decides the range of sizes, if not the box."""

    def __init__(
        self,
        boxes: Array,
        labels: Array | None,
        image_ids: Array | None,
        fmt: str,
        class_names: Names | None,
        source: Source | None,
        locate: Callable[[int], str] | None,
    ) -> None:
        self.fmt = box_format(fmt)
        self.source = source or Source(self._NAME)
        boxes = with_columns("boxes", to_numpy(boxes), fmt)
        on_numpy.working_type(boxes)
        if boxes.ndim != 2:
            raise ValueError(f"boxes must have one row a box, not shape {boxes.shape}")
        # A reader hands its array over. A user's is copied, so later edits cannot skip the checks.
        self.boxes = boxes.astype(np.float64, order="C", copy=source is None)
        self.boxes.flags.writeable = False
        row = first_invalid(self.boxes, fmt) if self.source.checked else None
        if row is not None:
            problem = fault(self.boxes, row, fmt, "the format {}" if source else "fmt={!r}")
            raise DataError(f"{self._place(row, locate)}: the box is {problem}")
        self.image = self._ids("image_ids", image_ids)
        self.label = self._ids("labels", labels)
        if class_names is not None:
            self.label = with_names(self.label, class_catalog(class_names), self.source.name)

    def _place(self, row: int, locate: Callable[[int], str] | None) -> str:
        return locate(row) if locate else f"{self.source.name}, row {row}"

    def _sized(self, name: str, column: Array) -> Array:
        if column.shape != (len(self),):
            raise ValueError(
                f"{name} has shape {column.shape}, but there are {counted(len(self), 'box')}"
            )
        return column

    def _ids(self, name: str, values: Array | None) -> Column:
        column = encode(
            np.zeros(len(self), int) if values is None else values, f"{self.source.name}: {name}"
        )
        self._sized(name, column.codes)
        return column

    def _column(self, name: str, values: Array | None, dtype: type, default: float = 0) -> Array:
        if values is None:
            column: Array = np.full(len(self), default, dtype)
        else:
            column = to_numpy(values)
            on_numpy.working_type(column)
            column = self._sized(name, column.astype(dtype))
        column.flags.writeable = False
        return column

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        images, classes = (
            counted(len(self.image.catalog), "image"),
            counted(len(self.label.catalog), "class"),
        )
        return (
            f"<{type(self).__name__}: {counted(len(self), 'box')} ({self.fmt}), {images}, "
            f"{classes}>"
        )

    @property
    def image_ids(self) -> Array:
        return self.image.values()

    @property
    def labels(self) -> Array:
        return self.label.values()

    def changed(self: T, **attributes: Any) -> T:
        """A copy that shares all other columns. The new values are not checked."""
        table = copy.copy(self)
        vars(table).update(attributes)
        return table

    def subset(self: T, rows: Array) -> T:
        columns = {name: getattr(self, name)[rows] for name in ("boxes", *self._COLUMNS)}
        image, label = (Column(own.codes[rows], own.catalog) for own in (self.image, self.label))
        return self.changed(image=image, label=label, **columns)

    def known_sizes(self) -> Array:
        sizes = (
            np.full((len(self.image.catalog), 2), math.nan) if self.sizes is None else self.sizes
        )
        return np.where(np.isnan(sizes), self.usual_size, sizes)

    def in_pixels(self: T, sizes: Array) -> T:
        """Normalised boxes, scaled by a size for each catalogued image."""
        if not self.normalized:
            return self
        if self.boxes.shape[1] % 2:
            raise DataError(f"{self.source.name}: boxes with an angle cannot be normalised")
        scale = np.tile(sizes[self.image.codes], self.boxes.shape[1] // 2)
        return self.changed(boxes=self.boxes * scale, normalized=False)

    def box_areas(self) -> Array:
        boxes = self.boxes
        if self.fmt == "quad":
            return quad_areas(boxes)
        if self.fmt == "xyxy":
            return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        return boxes[:, 2] * boxes[:, 3]


def with_names(labels: Column, names: Catalog, source: str) -> Column:
    """Labels recoded into a catalog of named classes, whether they hold its ids or its names."""
    id_of: dict[Key | None, Key] = dict(zip(names.names or (), names.ids, strict=True))
    used = Catalog([id_of.get(key, key) for key in labels.catalog.ids])
    column, missing = within(Column(labels.codes, used), names)
    if missing:
        raise DataError(
            f"{source}: the class names have no entry for {some(missing)}. They cover "
            f"{some(names.ids)}"
        )
    return column


class GroundTruth(Table):
    """The true boxes of a data set.

    Args:
        boxes: Shape (N, 4), from any array library. They are kept in float64, in `fmt`.
        labels: Each box's class, as whole numbers or names. By default there is one class.
        image_ids: Each box's image, as whole numbers or names. By default there is one image.
        crowd: Marks regions that stand for many objects. Detections in them are ignored.
        areas: What decides small, medium or large. By default, and where NaN, the box's area.
        difficult: Marks objects that the VOC and DOTA protocols ignore.
        ignore: Marks objects that every protocol ignores.
        class_names: A mapping from label to name, or a list for labels 0, 1, 2...
        images: The ids of all images, needed if some have no objects.

    >>> GroundTruth([[0, 0, 10, 10]], labels=["cat"], image_ids=[7], images=[7, 8])
    <GroundTruth: 1 box (xyxy), 2 images, 1 class>
    """

    _NAME = "the ground truth"
    _COLUMNS = ("crowd", "difficult", "ignore", "areas")
    federation: Federation | None = None
    pictures: Sequence[str | None] = ()
    """Each catalogued image's file, if a folder of them is known."""
    pictures_given = False

    def __init__(
        self,
        boxes: Array,
        labels: Array | None = None,
        image_ids: Array | None = None,
        *,
        fmt: str = "xyxy",
        crowd: Array | None = None,
        areas: Array | None = None,
        difficult: Array | None = None,
        ignore: Array | None = None,
        class_names: Names | None = None,
        images: Iterable[Key] | None = None,
        _source: Source | None = None,
        _locate: Callable[[int], str] | None = None,
    ) -> None:
        super().__init__(boxes, labels, image_ids, fmt, class_names, _source, _locate)
        self.crowd = self._column("crowd", crowd, bool)
        self.difficult = self._column("difficult", difficult, bool)
        self.ignore = self._column("ignore", ignore, bool)
        self.areas = self._column("areas", areas, np.float64, np.nan)
        for row in np.flatnonzero((self.areas < 0) | np.isinf(self.areas))[: self.source.checked]:
            place = self._place(row, _locate)
            raise DataError(
                f"{place}: the area is {self.areas[row]}, but must be finite and not negative"
            )
        if images is not None:
            listed = Catalog(list(dict.fromkeys(as_keys(images, "images"))), declared=True)
            self.image, missing = within(self.image, listed)
            if missing:
                raise DataError(f"image_ids has {some(missing)}, which images does not list")

    def with_more_images(self, keys: Sequence[Key]) -> GroundTruth:
        """With images added that have no objects."""
        catalog = self.image.catalog
        names = catalog.names and [*catalog.names, *map(str, keys)]
        sizes = np.vstack([self.known_sizes(), np.full((len(keys), 2), math.nan)])
        return self.changed(
            image=Column(self.image.codes, Catalog([*catalog.ids, *keys], names)), sizes=sizes
        )


class Detections(Table):
    """A detector's boxes. `scores` ranks them; the other arguments are those of `GroundTruth`.

    >>> Detections([[0, 0, 10, 10]], labels=["cat"], image_ids=[7], scores=[0.9])
    <Detections: 1 box (xyxy), 1 image, 1 class>
    """

    _NAME = "the detections"
    _COLUMNS = ("scores",)

    def __init__(
        self,
        boxes: Array,
        labels: Array | None = None,
        image_ids: Array | None = None,
        *,
        scores: Array,
        fmt: str = "xyxy",
        class_names: Names | None = None,
        _source: Source | None = None,
        _locate: Callable[[int], str] | None = None,
    ) -> None:
        super().__init__(boxes, labels, image_ids, fmt, class_names, _source, _locate)
        if scores is None:
            raise TypeError("scores must hold one number a box, not None")
        self.scores = self._column("scores", scores, np.float64)
        for row in np.flatnonzero(~np.isfinite(self.scores))[:1]:
            raise DataError(
                f"{self._place(row, _locate)}: the score is {self.scores[row]}, which is not finite"
            )
