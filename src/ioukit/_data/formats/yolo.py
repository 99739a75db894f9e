"""Where a YOLO data set keeps its labels, names and images."""

from __future__ import annotations

from pathlib import Path

from ioukit._data import files
from ioukit._data.formats.lines import number_or_none
from ioukit._data.images import pictures_beside
from ioukit._data.names import names_beside, read_structure
from ioukit._data.problems import DataError
from ioukit._data.request import Request


def _use_names(found: Path, request: Request) -> None:
    """A data set's own names beat a list given for both sides, which may be in another order."""
    if request.names is None or "names" in request.for_both:
        request.names, request.for_both = found, request.for_both - {"names"}


def _names_file(labels: Path, request: Request) -> Path | None:
    parts = labels.absolute().parts
    in_split = "labels" in parts[-2:] and (
        parts[-1] != "labels" or parts[-2].startswith(("train", "val", "test"))
    )
    return names_beside(labels, 0 if request.scored else 1 + in_split)


def has_keypoints(path: Path, rows: list[list[str]], request: Request) -> bool:
    """Whether these first lines hold a normalised box and keypoints, as opposed to an outline."""
    counts = {len(row) - 1 - request.scored for row in rows}
    if (
        len(counts) != 1
        or (count := counts.pop()) < 6
        or not all(row[0].isdecimal() and (number_or_none(row[3]) or 0) < 2 for row in rows)
    ):
        return False
    found = (
        request.names
        if isinstance(request.names, str | Path)
        else _names_file(path if path.is_dir() else path.parent, request)
    )
    if found and b"kpt_shape" in files.read_bytes(found):
        return True
    if count % 3 == 1 and all(
        number_or_none(flag) in (0, 1, 2) for row in rows for flag in row[7 : count + 1 : 3]
    ):
        return True
    if count != 8 and len(rows) >= 5 and request.file_format is None:
        raise DataError(
            f"every line of {path} has {count} coordinates, which may be a box with keypoints or "
            "an outline. For keypoints, give "
            "--names a data.yaml that has kpt_shape; for outlines, use "
            f"{request.flag('file_format')} yolo"
        )
    return False


def look_around(labels: Path, request: Request) -> None:
    """Adds to the request the names and images that lie where YOLO keeps them."""
    if found := _names_file(labels, request):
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
