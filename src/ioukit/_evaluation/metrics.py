"""The named numbers that summarise an evaluation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ioukit._evaluation.engine import Engine

Array = Any


def metric_arrays(engine: Engine) -> dict[str, Array]:
    """For each metric, the values that it is the mean of. The last axis is the class."""
    protocol = engine.protocol
    suffixes = [name for name, _, _ in protocol.size_ranges]
    views = [(band, engine.cap) for band in range(len(engine.bands))]
    caps = protocol.max_detections
    curves = engine.curves(views + [(0, cap) for cap in caps])
    whole, sized, capped = curves[0], curves[1 : len(views)], curves[len(views) :]
    arrays = {"AP": whole.precision}
    if protocol.matching == "coco" or len(protocol.iou_thresholds) > 1:
        for percent in (50, 75):
            index = protocol.threshold_index(percent / 100)
            arrays[f"AP{percent}"] = (
                whole.precision[:0] if index is None else whole.precision[index]
            )
    arrays.update({f"AP{name}": c.precision for name, c in zip(suffixes, sized, strict=True)})
    if protocol.federated and (federation := engine.joined.truth.federation):
        frequency = engine.joined.classes.gathered(federation.frequency)
        arrays.update(
            {f"AP{name}": np.where(frequency == name, whole.precision, np.nan) for name in "rcf"}
        )
    arrays.update(
        {f"AR{cap}": c.recall for cap, c in zip(caps, capped, strict=True)} or {"AR": whole.recall}
    )
    arrays.update({f"AR{name}": c.recall for name, c in zip(suffixes, sized, strict=True)})
    return arrays


def overall(values: Array) -> float:
    """The mean over what is defined, summed in pycocotools' order."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else math.nan


def by_class(values: Array) -> list[float]:
    if not values.size:
        return [math.nan] * values.shape[-1]
    return values.mean(axis=tuple(range(values.ndim - 1))).tolist()
