"""LabelMe JSON: one file an image."""

from __future__ import annotations

import math
from pathlib import Path

import msgspec

from ioukit._data import files
from ioukit._data.catalog import Catalog
from ioukit._data.formats import building, json_files
from ioukit._data.problems import DataError, quoted
from ioukit._data.request import Request
from ioukit._data.tables import GroundTruth, Source


class _Shape(msgspec.Struct, gc=False):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None


class _Image(
    msgspec.Struct,
    gc=False,
    rename={"path": "imagePath", "width": "imageWidth", "height": "imageHeight"},
):
    shapes: list[_Shape]
    path: str | None = None
    width: float | None = None
    height: float | None = None


def _box(shape: _Shape, shapes: building.Shapes, where: str) -> list[float] | None:
    kind, points = shape.shape_type or "polygon", shape.points
    if kind not in ("rectangle", "polygon", "circle", "mask", "oriented_rectangle", "rotation"):
        shapes.others[f"{kind} left out"] += 1
        return None
    if len(points) < 2 or not all(math.isfinite(x + y) for x, y in points):
        raise DataError(f"{where}: a {kind} needs two or more finite points, not {quoted(points)}")
    if kind != "rectangle":
        shapes.others[f"{kind} read as its enclosing box"] += 1
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points[:2])
        return [x - radius, y - radius, x + radius, y + radius]
    xs, ys = zip(*points, strict=True)  # A rectangle may be drawn from any corner.
    return [min(xs), min(ys), max(xs), max(ys)]


def read(path: Path, paths: list[str], request: Request) -> GroundTruth:
    shapes, names = building.Shapes(request, Source(str(path), "labelme")), []
    for file in paths:
        raw = files.read_bytes(file)
        content = json_files.quickly(raw, _Image) or json_files.convert(
            Path(file), json_files.parse(Path(file), raw), _Image, "LabelMe JSON"
        )
        image = shapes.add_image(content.width, content.height)
        names.append(content.path)
        for index, shape in enumerate(content.shapes):
            where = f"{file}, shapes[{index}]"
            if box := _box(shape, shapes, where):
                shapes.add(image, str(shape.label), box, where.__str__)
    return shapes.table(Catalog(files.stems(paths), names if any(names) else None), paths)
