"""A table with named columns, whatever file it came from: one box a row."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ioukit._data import layout
from ioukit._data.catalog import Catalog, Column, encode
from ioukit._data.formats import building
from ioukit._data.formats.lines import number_or_none
from ioukit._data.problems import DataError, quoted, some
from ioukit._data.request import Request
from ioukit._data.tables import Source
from ioukit._formulas.boxes import FORMATS, ROTATED

Array = Any
_HEADINGS = {
    "image": "filename imagename imagepath imagefile filepath file image img path",
    "image id": "imageid imgid",
    "video": "video videoid videoname sequence seq clip",
    "frame": "frame frameid frameindex framenumber",
    "label": "labelname classname categoryname label class category labels classes",
    "name": "name",
    "label id": "categoryid classid labelid cls",
    "score": "score confidence conf probability prob",
    "x1": "xmin x1 left xtl minx bboxleft",
    "y1": "ymin y1 top ytl miny bboxtop",
    "x2": "xmax x2 right xbr maxx",
    "y2": "ymax y2 bottom ybr maxy",
    "angle": "angle rot yaw",
    "cx": "cx xc xcenter centerx xcentre centrex",
    "cy": "cy yc ycenter centery ycentre centrey",
    "x": "x bboxx",
    "y": "y bboxy",
    "w": "w bboxw bboxwidth boxwidth width",
    "h": "h bboxh bboxheight boxheight height",
    "box": "bbox box",
    "image width": "imagewidth imgwidth",
    "image height": "imageheight imgheight",
    "crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult",
    "area": "area",
}
_CORNERS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
_LAYOUTS = {
    _CORNERS: "quad",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("x1", "y1", "w", "h"): "xywh",
    ("cx", "cy", "w", "h"): "cxcywh",
    ("x", "y", "w", "h"): None,
    ("box",): None,
}
_WORDS = {"": math.nan, "true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def _plain(heading: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[^a-z0-9]", "", heading.lower())


def roles(headings: Iterable[str]) -> dict[str, int]:
    """Which column plays each part."""
    plain = [re.sub(r"^(angle|rotation|theta).*", "angle", _plain(name)) for name in headings]
    if "x0" in plain and "y0" in plain:
        later = dict(zip(("x0", "y0", *_CORNERS), _CORNERS, strict=False))
        plain = [later.get(name, name) for name in plain]
    found = {
        role: [plain.index(name) for name in names.split() if name in plain]
        for role, names in _HEADINGS.items()
    }
    if set(_CORNERS) <= set(plain):
        found |= {name: [plain.index(name)] for name in _CORNERS}
    return {role: places[0] for role, places in found.items() if places}


def box_roles(present: Mapping[str, object]) -> tuple[str, ...] | None:
    return next((parts for parts in _LAYOUTS if all(part in present for part in parts)), None)


def numbers(cells: Any, name: str, locate: Callable[[int], str]) -> Array:
    """NaN for an empty cell. A decimal comma is read, unless it may separate thousands."""
    try:
        return np.array(cells, np.float64)
    except (TypeError, ValueError):
        cells = ["" if cell is None else str(cell).strip().lower() for cell in cells]
    values = [_WORDS.get(cell) if cell in _WORDS else number_or_none(cell) for cell in cells]
    if None in values:
        row = values.index(None)
        raise DataError(
            f"{locate(row)}: {name} is {quoted(cells[row])}, but must be a plain number"
        )
    commas = [row for row, cell in enumerate(cells) if "," in cell]
    if (
        commas
        and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cells[row]) for row in commas)
        and len(commas) < len(cells)
    ):
        raise DataError(
            f"{locate(commas[0])}: the comma in {name} {quoted(cells[commas[0]])} may mark "
            "decimals or thousands. Write it with a dot, or without"
        )
    return np.array(values, np.float64)


def _is_number(cell: object) -> bool:
    return number_or_none(str(cell).rstrip("°")) is not None


def _listed_boxes(cells: Any, locate: Callable[[int], str]) -> Array:
    boxes = np.full((len(cells), 4), math.nan)
    for row, cell in enumerate(cells):
        try:
            parts = re.split(r"[\s,;]+", cell.strip("[]() ")) if isinstance(cell, str) else cell
            boxes[row] = np.array(parts, np.float64).reshape(4) if cell else math.nan
        except (TypeError, ValueError):
            raise DataError(
                f"{locate(row)}: the box is {quoted(cell)}, but must be 4 numbers"
            ) from None
    return boxes


def _words(cells: Any, name: str, locate: Callable[[int], str]) -> Column:
    if not isinstance(cells, np.ndarray):
        cells = [
            " ".join(cell.split()) if isinstance(cell, str) else "" if cell is None else cell
            for cell in cells
        ]
        if "" in cells:
            raise DataError(f"{locate(cells.index(''))}: the {name} is missing")
    try:
        return encode(cells, f"{locate(0)}: each {name}")
    except TypeError as error:
        raise DataError(str(error)) from None


def _images(
    cells: Mapping[str, Any], headings: list[str], path: Path, locate: Callable[[int], str]
) -> Column:
    role = next((role for role in ("image", "image id", "video", "frame") if role in cells), None)
    if role is None:
        raise DataError(
            f"{path} needs a column that says which image a box is in, such as image or image_id"
        )
    column = _words(cells[role], "image", locate)
    if role != "frame" and "frame" in cells:
        frames = building.numbered(_words(cells["frame"], "frame", locate))
        both = encode(
            [
                f"{video} #{frame}"
                for video, frame in zip(column.values(), frames.values(), strict=True)
            ],
            "frames",
        )
        column = both if role == "video" or len(both.catalog) > len(column.catalog) else column
    keys, is_name = (
        column.catalog.ids,
        role == "image" and _plain(headings[roles(headings)[role]]) not in ("image", "img"),
    )
    if not is_name and all(
        isinstance(key, int) or re.fullmatch(r"0|[1-9]\d{0,17}", key) for key in keys
    ):
        return Column(column.codes, Catalog(list(map(int, keys))))
    return building.named_images(column.codes, list(map(str, keys)))


def _labels(
    cells: Callable[[str], Any], headings: list[str], path: Path, locate: Callable[[int], str]
) -> Column | None:
    """Names win over numbers. A table of one class needs neither."""
    known = roles(headings)
    given = [
        building.numbered(_words(cells(role), "class", locate))
        for role in ("label", "name", "label id")
        if role in known
    ]
    others = [
        name
        for k, name in enumerate(headings)
        if k not in known.values() and _plain(name) not in ("", "id", "index", "trackid")
    ]
    if not given and others:
        raise DataError(
            f"{path} has no column named label or class. If one of {some(others)} holds the "
            "classes, rename it; if there is one class, add the column"
        )
    return min(given, key=building.is_numbered, default=None)


def _with_format(
    boxes: Array,
    parts: tuple[str, ...],
    turns: Array | None,
    normalized: bool,
    path: Path,
    request: Request,
) -> tuple[Array, str]:
    """The boxes, with their angles if they have any, and their format."""
    told = request.own_fmt
    centred = _LAYOUTS[parts] in ("cxcywh", None)
    if turns is not None and centred and request.fmt and FORMATS[request.fmt].columns == 5:
        return np.c_[boxes, turns], request.fmt
    if told and FORMATS[told].columns != boxes.shape[1]:
        raise DataError(
            f"{path} has its boxes in {some(parts, 8)}, which cannot be {told}. A rotated box "
            "needs the columns cx, cy, w, h and angle, or x1, y1 to x4, y4"
        )
    fmt = told or _LAYOUTS[parts]
    if turns is not None and np.nan_to_num(turns).any() and fmt != "quad":
        flag = request.flag("fmt")
        raise DataError(
            f"{path} has a column of angles. With cx, cy, w and h, give their unit and direction, "
            f"as in {flag} cxcywh_deg_cw or cxcywh_rad_ccw. If they do not turn the boxes, use "
            f"{flag} {fmt or 'xywh'}"
        )
    if fmt is None and len(parts) == 4:  # As the format's own name has it, unless like YOLO's.
        if normalized:
            return boxes, layout.box_format(boxes, True, path, request, ("cxcywh", "xywh"))
        return boxes, "cxcywh" if request.fmt == "cxcywh" else "xywh"
    return boxes, fmt or layout.box_format(boxes, normalized, path, request)


def read(
    path: Path,
    name: str,
    headings: list[str],
    column: Callable[[int], Any],
    locate: Callable[[int], str],
    request: Request,
) -> Any:
    """`column` gives the cells under a heading, as a list or a NumPy array of numbers."""
    cells = {role: column(index) for role, index in roles(headings).items()}
    parts = box_roles(cells)
    if parts is None:
        raise DataError(
            f"{path} has the columns {some(headings, 8)}, but needs a box, such as xmin, ymin, "
            "xmax, ymax or x, y, w, h"
        )
    if request.scored and "score" not in cells:
        raise DataError(
            f"{path} has no column named score or confidence. Are the inputs swapped? The ground "
            "truth comes first"
        )
    boxes = (
        _listed_boxes(cells["box"], locate)
        if len(parts) == 1
        else np.stack([numbers(cells[part], part, locate) for part in parts], axis=1)
    )
    images, sizes = _images(cells, headings, path, locate), None
    sides = (
        ("image width", "image height") if "image width" in cells or "w" in parts else ("w", "h")
    )
    if all(side in cells for side in sides):
        sizes = np.full((len(images.catalog), 2), math.nan)
        sizes[images.codes] = np.stack(
            [numbers(cells[side], side, locate) for side in sides], axis=1
        )
        if (
            sides[0] == "w"
            and parts[0] == "x1"
            and np.allclose(numbers(cells["w"], "w", locate), boxes[:, 2] - boxes[:, 0], atol=1)
        ):
            sizes = None  # They are the boxes' own sizes.
    rows = np.flatnonzero(~np.isnan(boxes).all(axis=1))  # A row without a box declares an image.

    def place(row: int) -> str:
        return locate(int(rows[row])) if len(rows) else str(path)

    def of_boxes(role: str) -> Any:
        whole = isinstance(cells[role], np.ndarray) or len(rows) == len(boxes)
        return (
            (cells[role][rows] if isinstance(cells[role], np.ndarray) else cells[role])
            if whole
            else [cells[role][row] for row in rows]
        )

    labels = _labels(of_boxes, headings, path, place)
    wanted = (
        {"score": "scores"}
        if request.scored
        else {"crowd": "crowd", "difficult": "difficult", "area": "areas"}
    )
    extra = {
        key: numbers(of_boxes(role), role, place) for role, key in wanted.items() if role in cells
    }
    extra.update({key: extra[key] > 0 for key in ("crowd", "difficult") if key in extra})
    like_label_studio = parts[0] == "x" and "originalwidth" in map(_plain, headings)
    if like_label_studio and request.normalized is None and 4 < boxes[rows].max(initial=0) <= 100:
        raise DataError(
            f"{path} seems to give its boxes in percent of the image, as Label Studio does. Divide "
            f"them by 100, or if they are pixels, use --{request.side}-pixels"
        )
    normalized = layout.is_normalized(boxes[rows], request)
    upright = request.own_fmt and request.own_fmt not in ROTATED
    turns = None
    if "angle" in cells and not upright and any(map(_is_number, of_boxes("angle"))):
        turns = numbers(of_boxes("angle"), "angle", place)
    boxes, fmt = _with_format(boxes[rows], parts, turns, normalized, path, request)
    name = (
        "openimages"
        if {"imageid", "labelname"} <= set(map(_plain, headings)) and normalized
        else name
    )
    source = Source(
        str(path),
        name,
        numbered_classes=labels is not None
        and building.is_numbered(labels)
        and "categoryid" not in map(_plain, headings),
    )
    images = Column(images.codes[rows], images.catalog)
    return building.table(
        request, source, place, boxes, labels, images, fmt, normalized, sizes, **extra
    )
