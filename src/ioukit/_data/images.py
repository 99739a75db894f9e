"""Which images a data set has, and their sizes: from a folder, a table or one size for all."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data import files
from ioukit._data.catalog import Catalog, Column, as_keys
from ioukit._data.formats import delimited
from ioukit._data.linking import IMAGE_SUFFIX, link_images
from ioukit._data.names import lines_of
from ioukit._data.problems import DataError, counted, quoted, some
from ioukit._data.request import Request
from ioukit._data.tables import GroundTruth

Array = Any
_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)


def header_size(path: str) -> tuple[int, int]:
    """Width and height as the picture is shown, which EXIF may turn by a quarter."""
    from PIL import Image

    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None  # No pixel is decoded here.
    try:
        with Image.open(path) as image:
            turned = "exif" in image.info and image.getexif().get(_ORIENTATION) in _TURNED
            return (image.height, image.width) if turned else image.size
    except (OSError, ValueError, SyntaxError) as error:
        raise DataError(
            f"cannot read the size of {path} ({error}). Give it with --image-sizes"
        ) from None
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def pictures_in(folder: files.PathLike) -> tuple[Catalog, list[str]]:
    paths = [path for path in files.walk(Path(folder)) if IMAGE_SUFFIX.search(path)]
    names = files.stems(paths)
    return Catalog(names, list(names), declared=True), paths


def pictures_beside(labels: Path) -> Path | None:
    """Where YOLO keeps the images: in `images` in place of `labels`, or beside the labels."""
    parts = list(labels.absolute().parts)
    if "labels" in parts:
        parts[len(parts) - 1 - parts[::-1].index("labels")] = "images"
    for folder in (Path(*parts), labels):
        if folder.is_dir() and any(map(IMAGE_SUFFIX.search, os.listdir(folder))):
            return folder
    return None


def _size_table(given: Any) -> tuple[Catalog, Array]:
    if isinstance(given, Mapping):
        keys, sizes = (
            as_keys(given, "image_sizes"),
            np.array(list(given.values()), np.float64).reshape(len(given), 2),
        )
    else:
        keys, sizes = delimited.image_sizes(Path(given))
    for row in np.flatnonzero(~((sizes > 0) & (sizes < math.inf)).all(axis=1))[:1].tolist():
        raise DataError(
            f"the size of the image {quoted(keys[row])} is {sizes[row].tolist()}, but must be "
            "positive"
        )
    rows = dict(zip(keys, range(len(keys)), strict=True))
    return Catalog(list(rows), list(map(str, rows)), declared=True), sizes[list(rows.values())]


def _one_size(given: Any) -> tuple[float, float] | None:
    if isinstance(given, str) and (
        sides := re.fullmatch(r"(\d+)\s*[xX\u00d7]\s*(\d+)", given.strip())
    ):
        given = sides.groups()
    if not isinstance(given, tuple | list):
        return None
    width, height = map(float, given)
    if not (width > 0 and height > 0):
        raise ValueError(f"an image size must be positive, not {width:g}x{height:g}")
    return width, height


def _declaring(truth: GroundTruth, listed: Catalog, where: object, request: Request) -> GroundTruth:
    """The ground truth on exactly the listed images."""
    own, links = truth.image.catalog, link_images(truth.image.catalog, listed, [])
    if len(own) and (links < 0).all():
        raise DataError(
            f"{where} has none of the labelled images: it has {some(listed.ids) or 'no images'}, "
            f"and the labels are for {some(own.ids)}"
        )
    kept, extra = (
        np.flatnonzero(links >= 0).tolist(),
        np.setdiff1d(np.arange(len(listed)), links).tolist(),
    )
    if len(kept) < len(own):
        rows = links[truth.image.codes] >= 0
        lost = some([key for key, link in zip(own.ids, links, strict=True) if link < 0])
        request.note(
            "labels_without_image",
            f"Left out: {counted(int((~rows).sum()), 'object')} on images that {where} does not "
            f"have ({lost}).",
        )
        truth = truth.subset(rows)
    ids = [own.ids[k] for k in kept] + [listed.ids[k] for k in extra]
    names = (
        [str(own.shown()[k]) for k in kept] if own.names is None else [own.names[k] for k in kept]
    )
    catalog = Catalog(ids, [*names, *(str(listed.ids[k]) for k in extra)], declared=True)
    codes = (np.cumsum(links >= 0, dtype=np.int32) - 1)[truth.image.codes]
    sizes = np.vstack([truth.known_sizes()[kept], np.full((len(extra), 2), math.nan)])
    return truth.changed(image=Column(codes, catalog), sizes=sizes)


def with_images(truth: GroundTruth, request: Request) -> GroundTruth:
    """Applies `images` and `image_sizes`. The ground truth's own list and sizes come first."""
    one = _one_size(request.image_sizes)
    if one:
        truth = truth.changed(usual_size=one)
    elif request.image_sizes is not None:
        listed, given = _size_table(request.image_sizes)
        where = "image_sizes" if isinstance(request.image_sizes, Mapping) else request.image_sizes
        truth = truth if truth.image.catalog.declared else _declaring(truth, listed, where, request)
        links, sizes = link_images(truth.image.catalog, listed, []), truth.known_sizes()
        needed = np.isnan(sizes).any(axis=1) & (links >= 0)
        sizes[needed] = given[links[needed]]
        truth = truth.changed(sizes=sizes)
    if request.images is not None:
        listed, paths = pictures_in(request.images)
        truth = (
            truth
            if truth.image.catalog.declared
            else _declaring(truth, listed, request.images, request)
        )
        links, sizes = link_images(truth.image.catalog, listed, []), truth.known_sizes()
        pictures = [paths[link] if link >= 0 else None for link in links.tolist()]
        for index in np.flatnonzero(np.isnan(sizes).any(axis=1) & (links >= 0)).tolist():
            sizes[index] = header_size(paths[links[index]])
        truth = truth.changed(sizes=sizes, pictures=pictures)
    return truth


def read_image_list(path: files.PathLike) -> list[str]:
    """An id, name or path a line. VOC's lists for one class add a 1, 0 or -1, which is ignored."""
    lines = lines_of(path)
    flagged = all(re.fullmatch(r"\S+\s+(-1|0|1)", line) for line in lines)
    return (
        [line.split()[0] for line in lines]
        if flagged and len({line.split()[0] for line in lines}) == len(lines)
        else lines
    )
