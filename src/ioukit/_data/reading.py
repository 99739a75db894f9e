"""Reading ground truth and detections from whatever files hold them."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data import images as pictures
from ioukit._data.catalog import positions
from ioukit._data.files import PathLike
from ioukit._data.formats import recognition
from ioukit._data.linking import link_images
from ioukit._data.names import mapped, read_class_map, read_names
from ioukit._data.problems import DataError
from ioukit._data.request import Request, request_for
from ioukit._data.tables import Detections, GroundTruth, with_names


@contextlib.contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from None


def _table(path: PathLike, request: Request) -> Any:
    logging.getLogger("ioukit").debug("Reading %s", path)
    with file_errors(), np.errstate(all="ignore"):
        return recognition.read(Path(path), request)


def _finished(table: Any, request: Request, named: bool = True) -> Any:
    catalog = table.label.catalog
    if (
        named
        and request.names is not None
        and not catalog.names
        and all(isinstance(key, int) for key in catalog.ids)
    ):
        with file_errors():
            table = table.changed(
                label=with_names(table.label, read_names(request.names), table.source.name)
            )
    return table.changed(source=replace(table.source, findings=tuple(request.findings)))


def _truth(path: PathLike, request: Request) -> GroundTruth:
    given = request.images is not None
    table = _table(path, request).changed(pictures_given=given)
    with file_errors():
        truth: GroundTruth = _finished(pictures.with_images(table, request), request)
    sizes = truth.known_sizes()
    return truth if np.isnan(sizes[truth.image.codes]).any() else truth.in_pixels(sizes)


def _detections(
    path: PathLike, request: Request, truth: Callable[[], GroundTruth | None]
) -> Detections:
    request.meanwhile = truth
    found, known = _table(path, request), truth()
    # Ids that a COCO data set declares need no names, so a shared list is for the other side.
    settled = (
        "names" in request.for_both
        and known is not None
        and not found.source.numbered_classes
        and known.source.file_format in ("coco", "lvis")
        and (positions(found.label.catalog.ids, known.label.catalog.ids) >= 0).all()
    )
    return _finished(found, request, not settled)


def read_ground_truth(
    path: PathLike,
    *,
    file_format: str | None = None,
    names: Any = None,
    images: PathLike | None = None,
    image_sizes: Any = None,
    fmt: str | None = None,
    normalized: bool | None = None,
) -> GroundTruth:
    """Read a file or folder of ground truth. Each option is needed only if the files leave it open.

    Args:
        file_format: Such as `coco`, `voc` or `yolo`.
        names: The names of numbered classes: a file, a list or a mapping.
        images: The folder of the images, which gives their sizes and says which there are.
        image_sizes: The same as a file, a mapping from image to (width, height), or one size for
            all: `"640x480"` or `(640, 480)`.
        fmt: What a text file's or table's numbers mean.
        normalized: Whether they are shares of the image's size. With known sizes, the result is
            in pixels either way.

    Raises:
        DataError: Naming the file, the place in it and the fix.
    """
    return _truth(path, Request("gt", names, fmt, file_format, normalized, images, image_sizes))


def read_detections(
    path: PathLike,
    *,
    ground_truth: GroundTruth | None = None,
    file_format: str | None = None,
    names: Any = None,
    fmt: str | None = None,
    normalized: bool | None = None,
    score_column: int | None = None,
    class_map: Any = None,
) -> Detections:
    """Read a file or folder of detections. See `read_ground_truth` for the shared options.

    Args:
        ground_truth: Its image sizes turn normalised boxes into pixels.
        score_column: Where a text line's score is, counting its class as 1.
        class_map: From these classes to the ground truth's: a mapping, a file or `coco80-to-91`.
    """
    request = Request("det", names, fmt, file_format, normalized, score_column=score_column)
    found = _remapped(_detections(path, request, lambda: ground_truth), class_map)
    if ground_truth is None or not found.normalized:
        return found
    sizes = np.vstack([ground_truth.known_sizes(), ground_truth.usual_size])
    sizes = sizes[link_images(found.image.catalog, ground_truth.image.catalog, [])]
    return (
        found
        if ground_truth.normalized or np.isnan(sizes[found.image.codes]).any()
        else found.in_pixels(sizes)
    )


def _remapped(found: Detections, class_map: Any) -> Detections:
    with file_errors():
        return found if class_map is None else mapped(found, read_class_map(class_map))


def read_both(
    ground_truth: PathLike | GroundTruth,
    detections: PathLike | Detections,
    options: Mapping[str, Any],
    meanwhile: Callable[[], object],
) -> tuple[GroundTruth, Detections]:
    """Both tables. While helpers parse the detections, the truth is read and `meanwhile` runs."""
    for name, given, kind in (
        ("ground_truth", ground_truth, GroundTruth),
        ("detections", detections, Detections),
    ):
        if not isinstance(given, str | os.PathLike | kind):
            raise TypeError(
                f"{name} must be a path or a {kind.__name__}, not a {type(given).__name__}"
            )
    request = request_for("gt", options)

    @functools.cache
    def truth() -> GroundTruth:
        if not isinstance(ground_truth, GroundTruth):
            table = _truth(ground_truth, request)
            meanwhile()
            return table
        request.findings += ground_truth.source.findings
        with file_errors():
            return _finished(pictures.with_images(ground_truth, request), request).changed(
                pictures_given=ground_truth.pictures_given or request.images is not None
            )

    if not isinstance(detections, Detections):
        try:
            detections = _detections(detections, request_for("det", options), truth)
        except DataError:
            truth()  # If both are bad, as swapped files are, the first one is named.
            raise
    return truth(), _remapped(detections, options.get("class_map"))
