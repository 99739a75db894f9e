"""The entry point: from paths or tables to a result."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Iterable
from typing import Any

from ioukit._data import layout
from ioukit._data.catalog import Key
from ioukit._data.files import PathLike
from ioukit._data.joining import Joined, join
from ioukit._data.problems import DataError
from ioukit._data.reading import read_both
from ioukit._data.tables import Detections, GroundTruth
from ioukit._evaluation.metrics import metric_arrays, overall
from ioukit._evaluation.protocols import Protocol, default_for
from ioukit._evaluation.result import Result
from ioukit._formulas.boxes import ROTATED
from ioukit._formulas.measures import MEASURES
from ioukit._ops.options import check_defined


def evaluate(
    ground_truth: PathLike | GroundTruth,
    detections: PathLike | Detections,
    *,
    protocol: str | Protocol | None = None,
    image_ids: Iterable[Key] | None = None,
    classes: Iterable[Key] | None = None,
    **reading: Any,
) -> Result:
    """Score detections against ground truth.

    Args:
        ground_truth: A path or a `GroundTruth`.
        detections: A path or a `Detections`.
        protocol: A name or a `Protocol`. The default is `lvis` or `dota` for ground truth in
            those formats, and `coco` for all else.
        image_ids: Evaluate only these images, given by id or file name.
        classes: Evaluate only these classes, given by name or id.
        reading: The options of `read_ground_truth` and `read_detections`. `names`, `fmt`,
            `file_format` and `normalized` apply to each side that leaves the matter open, and
            with `gt_` or `det_` in front, to that side.

    Raises:
        DataError: If a file cannot be read, or the two sides do not belong together.

    >>> truth = GroundTruth([[0, 0, 10, 10], [50, 50, 60, 60]])
    >>> result = evaluate(truth, Detections([[0, 0, 10, 10]], scores=[0.9]))
    >>> round(result.metrics["AP"], 3), result.metrics["AR100"]
    (0.505, 0.5)
    """
    rules = Protocol(protocol) if isinstance(protocol, str) else protocol
    truth, found = read_both(ground_truth, detections, reading, load_engine)
    rules = rules or Protocol(default_for(truth.source.file_format))
    return score(join(truth, found, image_ids, classes, rules.class_agnostic), rules)


def load_engine() -> None:
    importlib.import_module("ioukit._evaluation.findings")


def _check_rules(joined: Joined, protocol: Protocol) -> None:
    for table in (joined.truth, joined.detections):
        check_defined(protocol.measure.name, table.fmt)
        if protocol.pixel_inclusive and table.fmt in ROTATED:
            raise DataError(
                f"{table.source.name} has rotated boxes, which have no extra pixel to count: use "
                "the dota or coco protocol"
            )
    if protocol.pixel_inclusive and not joined.truth.normalized:
        sample = joined.truth.boxes[:: len(joined.truth) // 200 + 1]
        if layout.looks_normalized(sample) and (sample % 1).any():
            raise DataError(
                f"the boxes of {joined.truth.source.name} lie in 0..1, but the {protocol.name} "
                "protocol adds a pixel to each size. Scale them to pixels"
            )
    # Stretching an axis changes no ratio of areas, but it changes all else.
    if joined.truth.normalized and (
        protocol.pixel_inclusive or not MEASURES[protocol.measure.name].areas_only
    ):
        needs = (
            f"the {protocol.name} protocol adds a pixel to each size"
            if protocol.pixel_inclusive
            else f"{protocol.measure} depends on the image's shape"
        )
        raise DataError(f"the boxes are normalised, but {needs}. Give --images or --image-sizes")


def score(joined: Joined, protocol: Protocol) -> Result:
    # These import Numba, which `import ioukit` must not.
    from ioukit._evaluation.engine import Engine
    from ioukit._evaluation.findings import findings_of

    _check_rules(joined, protocol)
    logging.getLogger("ioukit").debug("Matching")
    engine = Engine(joined, protocol)
    metrics = {name: overall(values) for name, values in metric_arrays(engine).items()}
    return Result(protocol, metrics, (*joined.findings, *findings_of(engine)), engine)
