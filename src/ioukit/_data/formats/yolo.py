"""Where a YOLO data set keeps its labels, names and images."""

from __future__ import annotations

from pathlib import Path

from ioukit._data.images import pictures_beside
from ioukit._data.names import names_beside, read_structure
from ioukit._data.problems import DataError
from ioukit._data.request import Request


def _use_names(found: Path, request: Request) -> None:
    """A data set's own names beat a list given for both sides, which may be in another order."""
    if request.names is None or "names" in request.for_both:
        request.names, request.for_both = found, request.for_both - {"names"}


def look_around(labels: Path, request: Request) -> None:
    """Adds to the request the names and images that lie where YOLO keeps them."""
    parts = labels.absolute().parts
    depth = 0 if request.scored else 2 if "labels" in parts[-2:] and parts[-1] != "labels" else 1
    if (
        not request.scored
        and parts[-1] == "labels"
        and parts[-2].startswith(("train", "val", "test"))
    ):
        depth = 2
    if found := names_beside(labels, depth):
        _use_names(found, request)
    if request.images is None and not request.scored:
        request.images = pictures_beside(labels)


def validation_labels(path: Path, request: Request) -> Path:
    """The label folder of the `val` split that a data set's YAML file names."""
    content = read_structure(path)
    if not isinstance(content, dict) or not isinstance(split := content.get("val"), str):
        raise DataError(
            f"{path} does not name one folder under 'val': give the label folder instead"
        )
    parts = ["labels" if part == "images" else part for part in Path(split).parts]
    root = content.get("path") if isinstance(content.get("path"), str) else "."
    # Roboflow writes `../valid/images` for a folder that lies beside the file.
    places = [
        path.parent.joinpath(str(root), *parts),
        path.parent.joinpath(*(part for part in parts if part != "..")),
    ]
    for place in places:
        if place.is_dir():
            _use_names(path, request)
            return place
    raise DataError(
        f"{path} names the labels {places[0]}, which is no folder: give the label folder instead"
    )
