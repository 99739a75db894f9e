"""The outcome of an evaluation, and the questions that it answers."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ioukit._data.catalog import Key, key_array
from ioukit._data.problems import Finding, counted, some
from ioukit._evaluation import metrics, summary
from ioukit._evaluation.protocols import Protocol
from ioukit._ops.options import threshold_for

if TYPE_CHECKING:
    from ioukit._evaluation.engine import Engine

Array = Any


class Curve(NamedTuple):
    """One point for each detection that counts, by falling score. Precision is not smoothed."""

    recall: Array
    precision: Array
    scores: Array


class _ByClass(dict[str, Any]):
    """Keyed by class name. Looking up a class's id works too."""

    name_of: Mapping[Key, str]

    def __missing__(self, key: Key) -> Any:
        if key not in self.name_of:
            raise KeyError(f"there is no class {key!r}. The classes are {some(list(self), 5)}")
        return self[self.name_of[key]]


def strict_json(value: Any) -> Any:
    """The same nested values with None in place of NaN."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(strict_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `evaluate` returns. Metrics lie in 0..1, and are NaN where undefined."""

    protocol: Protocol
    metrics: dict[str, float]
    findings: tuple[Finding, ...]
    _engine: Engine = field(compare=False)

    @functools.cached_property
    def class_names(self) -> tuple[str, ...]:
        """The evaluated classes in the order of their ids, or just `all` if class-agnostic."""
        if self.protocol.class_agnostic:
            return ("all",)
        catalog = self._engine.joined.classes.catalog
        names = list(map(str, catalog.shown()))
        uses = Counter(names)
        return tuple(
            name if uses[name] == 1 else f"{name} ({key!r})"
            for name, key in zip(names, catalog.ids, strict=True)
        )

    def _by_class(self, values: Any) -> dict[str, Any]:
        table = _ByClass(zip(self.class_names, values, strict=True))
        ids = () if self.protocol.class_agnostic else self._engine.joined.classes.catalog.ids
        table.name_of = dict(zip(ids, self.class_names, strict=False))
        return table

    @functools.cached_property
    def per_class(self) -> dict[str, dict[str, float]]:
        """For each class, the keys of `metrics`, and the counts `objects` and `detections`."""
        engine = self._engine
        columns = {
            name: metrics.by_class(values) for name, values in metrics.metric_arrays(engine).items()
        }
        columns["objects"] = engine.bands[0].totals.tolist()
        columns["detections"] = np.diff(engine.ranking.starts).tolist()
        return self._by_class(
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        )

    def _stacked(self, part: str) -> Array:
        engine = self._engine
        bands, caps = len(engine.bands), self.protocol.max_detections or (engine.cap,)
        views = engine.curves([(band, cap) for band in range(bands) for cap in caps])
        stacked = np.stack([getattr(view, part) for view in views], -1)
        return np.ascontiguousarray(stacked).reshape(*stacked.shape[:-1], bands, len(caps))

    @property
    def precision(self) -> Array:
        """Interpolated precision by threshold, recall point, class, size range and cap.

        This is pycocotools' `eval["precision"]`, with NaN where that has -1.
        """
        return self._stacked("precision")

    @property
    def scores(self) -> Array:
        """The score at each entry of `precision`."""
        return self._stacked("scores")

    @property
    def recall(self) -> Array:
        """The highest recall by threshold, class, size range and cap."""
        return self._stacked("recall")

    def _at(self, iou_threshold: float | None) -> tuple[Engine, int]:
        """An engine that has this threshold, by default the protocol's lowest, and its index."""
        if iou_threshold is None:
            return self._engine, 0
        threshold = threshold_for(self.protocol.measure.name, iou_threshold)
        index = self.protocol.threshold_index(threshold)
        if index is not None:
            return self._engine, index
        protocol = self.protocol.replaced(iou_thresholds=(threshold,), size_ranges=())
        return type(self._engine)(self._engine.joined, protocol), 0

    def pr_curve(self, label: Key | None = None, iou_threshold: float | None = None) -> Curve:
        """One class's precision against recall. `label` is a name or id; one class needs none."""
        if label is None and len(self.class_names) != 1:
            raise ValueError(f"name a class, such as {some(self.class_names)}")
        try:
            index = 0 if label is None else self._by_class(range(len(self.class_names)))[label]  # type: ignore[index]
        except KeyError as error:
            raise ValueError(*error.args) from None
        engine, threshold = self._at(iou_threshold)
        own = slice(*engine.ranking.starts[index : index + 2])
        kind = engine.outcomes(threshold).kind[own]
        hits = np.cumsum(kind[kind >= 0], dtype=np.float64)
        recall = hits / (engine.bands[0].totals[index] or math.nan)
        return Curve(
            recall, hits / np.arange(1, len(hits) + 1), engine.ranking.scores[own][kind >= 0]
        )

    def matches(self, iou_threshold: float | None = None) -> dict[str, Array]:
        """Columns with a row for each detection, then for each missed object.

        `status` is `tp`, `fp`, `ignored`, `capped` or `missed`. `detection` and `ground_truth`
        are rows of the input, or -1. `value` is the measure of a matched pair. The others are
        `image_id`, `label` and `score`. `pandas.DataFrame` accepts the result as it is.
        """
        engine, threshold = self._at(iou_threshold)
        ranking, candidates, truth = engine.ranking, engine.candidates, engine.truth
        kind, pairs = engine.outcomes(threshold)
        partner, value = np.full(len(kind), -1), np.full(len(kind), math.nan)
        partner[candidates.position[pairs]] = candidates.truth[pairs]
        value[candidates.position[pairs]] = candidates.value[pairs]
        missed = np.setdiff1d(engine.counting(), partner)
        order, blank = np.argsort(ranking.rows), np.full(len(missed), math.nan)
        label = engine.labels()
        status = np.array(["fp", "tp", "missed", "capped", "ignored"])
        return {
            "image_id": key_array(engine.joined.images.catalog.ids)[
                np.r_[ranking.image[order], truth.image[missed]]
            ],
            "label": np.array(self.class_names, object)[np.r_[label[order], truth.label[missed]]],
            "status": status[np.r_[kind[order], np.full(len(missed), 2)]],
            "score": np.r_[ranking.scores[order], blank],
            "value": np.r_[value[order], blank],
            "detection": np.r_[ranking.rows[order], np.full(len(missed), -1)],
            "ground_truth": np.r_[partner[order], missed],
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The protocol's rules, `file_formats`, and for a subset, `image_ids` and `classes`."""
        images, classes = self._engine.joined.images, self._engine.joined.classes
        return {
            **self.protocol.settings(),
            "file_formats": [
                table.source.file_format
                for table in (self._engine.joined.truth, self._engine.joined.detections)
            ],
            "image_ids": list(images.catalog.ids) if images.is_subset else None,
            "classes": list(classes.catalog.shown()) if classes.is_subset else None,
        }

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values, with None for undefined."""
        return {
            "schema": 1,
            "protocol": self.protocol.name,
            "settings": self.settings,
            "metrics": strict_json(self.metrics),
            "per_class": strict_json(self.per_class),
            "findings": [asdict(finding) for finding in self.findings],
        }

    def _heading(self) -> str:
        engine, joined = self._engine, self._engine.joined
        counts = {
            "image": engine.image_count,
            "class": len(joined.classes.catalog),
            "object": len(engine.truth.rows),
            "detection": len(engine.ranking.rows),
        }
        heading = f"Protocol {self.protocol.name}: " + ", ".join(
            counted(n, noun) for noun, n in counts.items()
        )
        changes = [
            f"{key}={summary.setting_text(value)}" for key, value in self.protocol.changes().items()
        ]
        if joined.images.is_subset:
            changes.append("a subset of the images")
        if joined.classes.is_subset:
            changes.append(f"classes={summary.setting_text(self.settings['classes'])}")
        return f"{heading}\nChanged from the protocol: {'; '.join(changes)}" if changes else heading

    def __str__(self) -> str:
        return f"{self._heading()}\n\n{summary.metric_lines(self.metrics)}"

    def __repr__(self) -> str:
        return (
            f"<Result of {self.protocol!r}: AP {summary.shown(self.metrics['AP'])}, "
            f"{counted(len(self.findings), 'finding')}>"
        )
