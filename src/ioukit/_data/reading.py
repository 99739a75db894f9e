"""Reading ground truth and detections from files."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from ioukit._data.formats import coco
from ioukit._data.problems import DataError
from ioukit._data.tables import Detections, GroundTruth

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[Path]:
    logging.getLogger("ioukit").debug("Reading %s", path)
    try:
        yield Path(path)
    except OSError as error:
        raise DataError(f"cannot read {error.filename or path}: {error.strerror}") from None


def read_ground_truth(path: PathLike) -> GroundTruth:
    """Read a COCO data set."""
    with _opened(path) as file:
        return coco.read_ground_truth(file)


def read_detections(path: PathLike) -> Detections:
    """Read COCO results: a list, or a whole data set whose annotations have scores."""
    with _opened(path) as file:
        return coco.read_detections(file, lambda: None)


def read_both(
    ground_truth: PathLike | GroundTruth, detections: PathLike | Detections
) -> tuple[GroundTruth, Detections]:
    """Both tables. The ground truth is read while helper processes parse the detections."""
    for name, given, kind in (
        ("ground_truth", ground_truth, GroundTruth),
        ("detections", detections, Detections),
    ):
        if not isinstance(given, str | os.PathLike | kind):
            raise TypeError(
                f"{name} must be a path or a {kind.__name__}, not a {type(given).__name__}"
            )

    @functools.cache
    def truth() -> GroundTruth:
        return (
            ground_truth
            if isinstance(ground_truth, GroundTruth)
            else read_ground_truth(ground_truth)
        )

    if isinstance(detections, Detections):
        return truth(), detections
    try:
        with _opened(detections) as file:
            found = coco.read_detections(file, truth)
    except DataError:
        truth()  # If both are bad, as swapped files are, the first one is named.
        raise
    return truth(), found
