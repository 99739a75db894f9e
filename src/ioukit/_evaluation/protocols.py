"""The rules of an evaluation, as data."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ioukit._ops.options import Measure, choice, number, threshold_for

MOST_THRESHOLDS = 64  # A match holds its outcome at every threshold in one 64-bit word.
MOST_SIZE_RANGES = 30

_COCO: dict[str, Any] = {
    "measure": Measure("iou"),
    "iou_thresholds": tuple(np.linspace(0.5, 0.95, 10).tolist()),
    "max_detections": (1, 10, 100),
    "size_ranges": (("s", 0.0, 32.0**2), ("m", 32.0**2, 96.0**2), ("l", 96.0**2, math.inf)),
    "class_agnostic": False,
    "matching": "coco",
    "strict": False,
    "pixel_inclusive": False,
    "recall_points": tuple(np.linspace(0, 1, 101).tolist()),
    "ignore_difficult": False,
    "federated": False,
}
_VOC = _COCO | {
    "iou_thresholds": (0.5,),
    "max_detections": (),
    "size_ranges": (),
    "matching": "voc",
    "strict": True,
    "pixel_inclusive": True,
    "recall_points": tuple(np.arange(0, 1.1, 0.1).tolist()),  # voc_eval's, 0.30000000000000004 too.
    "ignore_difficult": True,
}
PROTOCOLS = {
    "coco": _COCO,
    "lvis": _COCO | {"max_detections": (300,), "federated": True},
    "voc07": _VOC,
    "voc12": _VOC | {"recall_points": ()},
    "dota": _VOC | {"pixel_inclusive": False},
}


def default_for(file_format: str | None) -> str:
    return file_format if file_format in ("lvis", "dota") else "coco"


@dataclass(frozen=True, init=False, repr=False)
class Protocol:
    """A named protocol, with any of its rules changed.

    Args:
        name: `coco`, `lvis`, `voc07`, `voc12` or `dota`.
        measure: What the thresholds apply to. `giou` gives GIoU-based AP.
        iou_thresholds: AP is the mean over these. `iou_threshold=` sets a single one.
        max_detections: Caps on the detections of one class in one image. AP uses the largest.
            LVIS has one cap, on all classes together.
            One number replaces the protocol's largest cap, and `()` lifts all.
        size_ranges: A mapping from a metric's suffix to the least and most area, both included.
        class_agnostic: Treat all classes as one.
        matching: With `coco`, a detection takes the best object that is still free. With `voc`
            it tries only its best object, and is a false positive if that is taken.
        strict: Whether a match needs more than the threshold, as opposed to at least it.
        pixel_inclusive: Whether sizes count both edges, which adds 1 to each.
        recall_points: Where precision is sampled. `()` takes the whole area under the curve.
        ignore_difficult: Whether objects marked difficult count neither for nor against.

    >>> Protocol("coco", max_detections=300, measure="giou")
    Protocol('coco', measure='giou', max_detections=(1, 10, 300))
    """

    name: str
    measure: Measure
    iou_thresholds: tuple[float, ...]
    max_detections: tuple[int, ...]
    size_ranges: tuple[tuple[str, float, float], ...]
    class_agnostic: bool
    matching: str
    strict: bool
    pixel_inclusive: bool
    recall_points: tuple[float, ...]
    ignore_difficult: bool
    federated: bool

    def __init__(
        self,
        name: str = "coco",
        *,
        measure: str | Measure | None = None,
        iou_threshold: float | None = None,
        iou_thresholds: Iterable[float] | None = None,
        max_detections: int | Iterable[int] | None = None,
        size_ranges: Mapping[str, Sequence[float]] | None = None,
        class_agnostic: bool | None = None,
        matching: str | None = None,
        strict: bool | None = None,
        pixel_inclusive: bool | None = None,
        recall_points: Iterable[float] | None = None,
        ignore_difficult: bool | None = None,
    ) -> None:
        if name == "voc":
            raise ValueError(
                "protocol='voc' is ambiguous: voc07 samples 11 recall points, and voc12 takes all"
            )
        rules: dict[str, Any] = dict(PROTOCOLS[choice("protocol", name, PROTOCOLS)], name=name)
        if measure is not None:
            rules["measure"] = measure if isinstance(measure, Measure) else Measure(measure)
        if iou_threshold is not None and iou_thresholds is not None:
            raise TypeError("give iou_threshold or iou_thresholds, not both")
        if (given := iou_thresholds if iou_threshold is None else iou_threshold) is not None:
            rules["iou_thresholds"] = _thresholds(given, rules["measure"])
        if max_detections is not None:
            rules["max_detections"] = _caps(max_detections, rules["max_detections"])
        if size_ranges is not None:
            if len(size_ranges) > MOST_SIZE_RANGES:
                raise ValueError(
                    f"give at most {MOST_SIZE_RANGES} size ranges, not {len(size_ranges)}"
                )
            rules["size_ranges"] = tuple(_size_range(*item) for item in size_ranges.items())
        if matching is not None:
            rules["matching"] = choice("matching", matching, ("coco", "voc"))
        if recall_points is not None:
            rules["recall_points"] = tuple(
                sorted(number("recall_points", x, 0, 1) for x in recall_points)
            )
        switches = {
            "class_agnostic": class_agnostic,
            "strict": strict,
            "pixel_inclusive": pixel_inclusive,
            "ignore_difficult": ignore_difficult,
        }
        rules.update({key: bool(value) for key, value in switches.items() if value is not None})
        if rules["federated"] and (rules["class_agnostic"] or len(rules["max_detections"]) > 1):
            raise ValueError(
                "the lvis protocol is by class, and has one cap on the detections of an image"
            )
        vars(self).update(rules)

    def settings(self) -> dict[str, Any]:
        """Every rule as JSON would hold it."""
        rules = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        ranges = {
            key: [low, high if high < math.inf else None] for key, low, high in self.size_ranges
        }
        rules.update(measure=str(self.measure), size_ranges=ranges)
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in rules.items()
        }

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the named protocol's own."""
        own = Protocol(self.name).settings()
        return {key: value for key, value in self.settings().items() if value != own[key]}

    def __repr__(self) -> str:
        changes = {k: tuple(v) if isinstance(v, list) else v for k, v in self.changes().items()}
        return (
            f"Protocol({', '.join([repr(self.name), *(f'{k}={v!r}' for k, v in changes.items())])})"
        )

    def threshold_index(self, threshold: float) -> int | None:
        near = (k for k, own in enumerate(self.iou_thresholds) if abs(own - threshold) < 1e-9)
        return next(near, None)

    def replaced(self, **rules: Any) -> Protocol:
        """A copy with other values, which are not checked, in some fields."""
        other = Protocol(self.name)
        vars(other).update(vars(self), **rules)
        return other


def _thresholds(given: Any, measure: Measure) -> tuple[float, ...]:
    values = given if isinstance(given, Iterable) else [given]
    thresholds = tuple(sorted({threshold_for(measure.name, value) for value in values}))
    if not 1 <= len(thresholds) <= MOST_THRESHOLDS:
        raise ValueError(f"give 1 to {MOST_THRESHOLDS} IoU thresholds, not {len(thresholds)}")
    return thresholds


def _caps(given: int | Iterable[int], own: tuple[int, ...]) -> tuple[int, ...]:
    if not isinstance(given, Iterable):
        given = [*(cap for cap in own[:-1] if cap < given), given]
    caps = tuple(sorted(set(map(operator.index, given))))
    if caps and caps[0] < 1:
        raise ValueError(f"max_detections must be 1 or more, not {caps[0]}")
    return caps


def _size_range(name: str, bounds: Sequence[float | None]) -> tuple[str, float, float]:
    low, high = bounds
    low = number(f"the start of size range {name!r}", low, 0)
    unbounded = high is None or high == math.inf
    return (
        str(name),
        low,
        math.inf if unbounded else number(f"the end of size range {name!r}", high, low),
    )
