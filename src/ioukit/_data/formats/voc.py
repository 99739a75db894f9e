"""Pascal VOC and ImageNet XML: one file an image."""

from __future__ import annotations

from pathlib import Path

from ioukit._data import files
from ioukit._data.catalog import Catalog
from ioukit._data.formats import xml_files
from ioukit._data.formats.building import Shapes
from ioukit._data.problems import DataError
from ioukit._data.request import Request
from ioukit._data.tables import GroundTruth, Source

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def read(path: Path, paths: list[str], request: Request) -> GroundTruth:
    shapes, difficult = Shapes(request, Source(str(path), "voc")), []
    names: list[str | None] = []
    number = 0

    def where() -> str:
        return f"{paths[len(names) - 1]}, object {number}"

    for file in paths:
        root = xml_files.parse(file, "annotation")
        size = root.find("size")
        image = shapes.add_image(
            *((None, None) if size is None else map(size.findtext, ("width", "height")))
        )
        names.append((root.findtext("filename") or "").strip() or None)
        for number, entry in enumerate(root.findall("object"), 1):  # noqa: B007 (`where` reads it)
            box, flag = (
                entry.find("bndbox"),
                _FLAGS.get((entry.findtext("difficult") or "").strip().lower()),
            )
            if box is None or flag is None:
                raise DataError(
                    f"{where()}: "
                    f"{'<bndbox> is missing' if box is None else '<difficult> must be 0 or 1'}"
                )
            shapes.add(image, entry.findtext("name"), list(map(box.findtext, _EDGES)), where)
            if (attributes := entry.find("attributes")) is not None:  # CVAT writes these.
                shapes.turn_last(attributes.findtext("attribute[name='rotation']/value"), where)
            difficult.append(flag)
    return shapes.table(
        Catalog(files.stems(paths), names if any(names) else None), paths, difficult=difficult
    )
