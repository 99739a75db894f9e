"""CVAT's XML, for images and for video."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ioukit._data import files
from ioukit._data.catalog import Catalog, Key, loose
from ioukit._data.formats import building, xml_files
from ioukit._data.problems import DataError, quoted
from ioukit._data.request import Request
from ioukit._data.tables import GroundTruth, Source


def _add(
    shapes: building.Shapes, image: int, label: str | None, shape: Element, where: str
) -> None:
    box: list[object]
    if shape.tag == "box":
        box = [shape.get(edge) for edge in ("xtl", "ytl", "xbr", "ybr")]
    elif shape.tag == "polygon":
        try:
            box = [
                *building.extent(
                    [
                        np.array(point.split(","), float).reshape(2)
                        for point in shape.get("points", "").split(";")
                    ]
                )
            ]
        except ValueError:
            raise DataError(
                f"{where}: the points {quoted(shape.get('points'))} must be x,y;x,y;..."
            ) from None
        shapes.others["polygons read as their enclosing box"] += 1
    else:
        shapes.others[f"{shape.tag} left out"] += 1
        return
    shapes.add(image, label, box, lambda: where)
    shapes.turn_last(shape.get("rotation"), lambda: where)


def read(path: Path, paths: list[str], request: Request) -> GroundTruth:
    root = xml_files.parse(path, "annotations", files.MOST_BYTES)
    images = root.findall("image")
    source = Source(str(path), "cvat", omits_empty_images=True, first_frame=None if images else 0)
    shapes = building.Shapes(request, source)
    index_of: dict[Key, int] = {}
    for entry in images:
        name = entry.get("name") or entry.get("id", "")
        if name in index_of:
            raise DataError(f"{path} has two images named {quoted(name)}")
        index_of[name] = shapes.add_image(entry.get("width"), entry.get("height"))
        for shape in entry:
            _add(shapes, index_of[name], shape.get("label"), shape, f"{path}, image {name}")
    frames = list(index_of)
    size = root.findtext(".//original_size/width"), root.findtext(".//original_size/height")
    for track in root.findall("track"):
        for shape in (
            shape for shape in track if shape.get("outside") != "1" and shape.tag != "attribute"
        ):
            frame = loose(shape.get("frame", ""))
            frame = frames[frame] if isinstance(frame, int) and frame < len(frames) else frame
            if frame not in index_of:
                index_of[frame] = shapes.add_image(*size)
            _add(shapes, index_of[frame], track.get("label"), shape, f"{path}, frame {frame}")
    classes = [
        name
        for label in root.iterfind(".//labels/label")
        if (name := (label.findtext("name") or "").strip())
    ]
    # CVAT exports a video's frames under these names.
    names = [f"frame_{key:06d}" if isinstance(key, int) else key for key in index_of]
    catalog = Catalog(list(index_of), names, declared=bool(images))
    return shapes.table(catalog, [f"{path}, image {name}" for name in index_of], classes)
