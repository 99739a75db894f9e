"""The entry point: from paths or tables to a result."""

from __future__ import annotations

import logging
from collections.abc import Iterable

from ioukit._data.catalog import Key
from ioukit._data.joining import Joined, join
from ioukit._data.reading import PathLike, read_both
from ioukit._data.tables import Detections, GroundTruth
from ioukit._evaluation.metrics import metric_arrays, overall
from ioukit._evaluation.protocols import Protocol
from ioukit._evaluation.result import Result


def evaluate(
    ground_truth: PathLike | GroundTruth,
    detections: PathLike | Detections,
    *,
    protocol: str | Protocol | None = None,
    image_ids: Iterable[Key] | None = None,
    classes: Iterable[Key] | None = None,
) -> Result:
    """Score detections against ground truth.

    Args:
        ground_truth: A path or a `GroundTruth`.
        detections: A path or a `Detections`.
        protocol: A name or a `Protocol`. The default is `coco`.
        image_ids: Evaluate only these images, given by id or file name.
        classes: Evaluate only these classes, given by name or id.

    Raises:
        DataError: If a file cannot be read, or the two sides do not belong together.

    >>> truth = GroundTruth([[0, 0, 10, 10], [50, 50, 60, 60]])
    >>> result = evaluate(truth, Detections([[0, 0, 10, 10]], scores=[0.9]))
    >>> round(result.metrics["AP"], 3), result.metrics["AR100"]
    (0.505, 0.5)
    """
    rules = protocol if isinstance(protocol, Protocol) else Protocol(protocol or "coco")
    truth, found = read_both(ground_truth, detections)
    return score(join(truth, found, image_ids, classes, rules.class_agnostic), rules)


def score(joined: Joined, protocol: Protocol) -> Result:
    # These import Numba, which `import ioukit` must not.
    from ioukit._evaluation.engine import Engine
    from ioukit._evaluation.findings import findings_of

    logging.getLogger("ioukit").debug("Matching")
    engine = Engine(joined, protocol)
    metrics = {name: overall(values) for name, values in metric_arrays(engine).items()}
    return Result(protocol, metrics, (*joined.findings, *findings_of(engine)), engine)
