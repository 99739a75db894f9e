"""Evaluation inside a training loop: batches in, one result out."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, Column, Key, as_keys, within
from ioukit._data.joining import join
from ioukit._data.linking import link_classes
from ioukit._data.problems import DataError, Finding, counted, some
from ioukit._data.tables import Detections, Federation, GroundTruth, Names, Source, class_catalog
from ioukit._evaluation.batches import Batch, collect, stacked
from ioukit._evaluation.evaluate import score
from ioukit._evaluation.protocols import Protocol
from ioukit._evaluation.result import Result
from ioukit._formulas.measures import MEASURES
from ioukit._ops.options import Measure, box_format

Array = Any


class Evaluator:
    """Collects batches, and scores them as `evaluate` would.

    Args:
        protocol: A name or a `Protocol`.
        fmt: The boxes' format. `ground_truth_fmt` overrides it for that side.
        class_names: A mapping from label to name, or a list for labels 0, 1, 2...
        class_frequencies: For LVIS's APr, APc and APf: a mapping from label to `r`, `c` or `f`.

    >>> evaluator = Evaluator()
    >>> box = {"boxes": [[0, 0, 10, 10]], "labels": [1]}
    >>> evaluator.update(ground_truth=[box], detections=[box | {"scores": [0.9]}], image_ids=[7])
    >>> evaluator.compute().metrics["AR100"]
    1.0
    """

    __module__ = "ioukit"  # Pickles name the public place.

    def __init__(
        self,
        protocol: str | Protocol = "coco",
        *,
        fmt: str = "xyxy",
        ground_truth_fmt: str | None = None,
        class_names: Names | None = None,
        class_frequencies: Mapping[Key, str] | None = None,
    ) -> None:
        self.protocol = protocol if isinstance(protocol, Protocol) else Protocol(protocol)
        self.fmt = box_format(fmt)
        self.ground_truth_fmt = box_format(ground_truth_fmt or fmt, "ground_truth_fmt")
        catalog = None if class_names is None else class_catalog(class_names)
        self.class_names = (
            None
            if catalog is None
            else dict(zip(catalog.ids, map(str, catalog.shown()), strict=True))
        )
        self.class_frequencies = dict(class_frequencies or {})
        self.reset()

    def reset(self) -> None:
        self._batches: list[Batch] = []
        self._from_ranks = False

    def update(
        self,
        ground_truth: Sequence[Mapping[str, Any]],
        detections: Sequence[Mapping[str, Any]],
        image_ids: Iterable[Key] | None = None,
    ) -> None:
        """Add a batch: one dict an image on each side, of arrays from any library or device.

        Both sides have `boxes` and `labels`, and detections have `scores`. Ground truth may have
        `iscrowd` (or `crowd`), `area` (or `areas`), `difficult` and `ignore`, and for LVIS has
        `neg_category_ids` and `not_exhaustive_category_ids`.
        With `image_ids`, an image that comes again counts once.
        """
        ids = None if image_ids is None else as_keys(image_ids, "image_ids")
        self._add(
            [
                collect(
                    ground_truth,
                    detections,
                    ids,
                    self.ground_truth_fmt,
                    self.fmt,
                    self.protocol.federated,
                )
            ]
        )

    def _add(self, batches: list[Batch]) -> None:
        batches = [batch for batch in batches if len(batch["objects"])]
        if len({batch["ids"] is None for batch in self._batches[:1] + batches}) > 1:
            raise ValueError("give image_ids with every batch or with none")
        self._batches += batches

    def _settings(self) -> tuple[Any, ...]:
        return self.protocol, self.fmt, self.ground_truth_fmt, self.class_names

    def merge(self, *others: Evaluator) -> None:
        """Add the batches of evaluators with the same settings, from a process pool, say."""
        for other in others:
            if other._settings() != self._settings():
                raise ValueError(
                    "evaluators can be merged only if their protocol, formats and class names are "
                    "equal"
                )
        self._add([batch for other in others for batch in other._batches])
        self._from_ranks |= any(other._from_ranks for other in others)

    def synchronize(self, group: Any = None) -> None:
        """Give every rank of `torch.distributed` the batches of all. Every rank must call it."""
        distributed = getattr(sys.modules.get("torch"), "distributed", None)
        if not (distributed and distributed.is_available() and distributed.is_initialized()):
            return
        everyone: list[Any] = [None] * distributed.get_world_size(group)
        distributed.all_gather_object(everyone, self, group)
        whole = copy.copy(self)
        whole.reset()
        whole.merge(*everyone)
        # A batch that an earlier call spread over the ranks counts once.
        self._batches = list({batch["token"]: batch for batch in whole._batches}.values())
        self._from_ranks = len(everyone) > 1

    def compute(self) -> Result:
        """The result for all batches so far. More may be added afterwards."""
        truth, found, findings = self._tables()
        if self._from_ranks and self._batches and self._batches[0]["ids"] is None:
            message = (
                "Without image_ids, images that the sampler repeated to pad the ranks cannot be "
                "detected, and count twice."
            )
            findings.append(Finding("padding_unknown", message))
        joined = join(truth, found, class_agnostic=self.protocol.class_agnostic)
        return score(replace(joined, findings=(*findings, *joined.findings)), self.protocol)

    def _tables(self) -> tuple[GroundTruth, Detections, list[Finding]]:
        columns = stacked(self._batches, self.ground_truth_fmt, self.fmt)
        ids = columns["ids"]
        first = {str(key): index for index, key in reversed(list(enumerate(ids)))}
        kept = sorted(first.values(), key=lambda index: (isinstance(ids[index], str), ids[index]))
        catalog = Catalog([ids[index] for index in kept], declared=True)
        code = np.full(len(ids), -1, np.int32)
        code[kept] = np.arange(len(kept))
        findings = []
        if repeats := len(ids) - len(kept):
            findings.append(
                Finding(
                    "repeated_images", f"Counted once: {counted(repeats, 'image')} that came again."
                )
            )

        def side(counts: str, *names: str) -> list[Any]:
            codes, parts = np.repeat(code, columns[counts]), [columns[name] for name in names]
            if repeats or self.protocol.matching == "voc":  # There, the order of rows settles ties.
                rows = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
                codes, parts = codes[rows], [part[rows] for part in parts]
            return [Column(codes, catalog), *parts]

        image, boxes, labels, crowd, areas, difficult, ignore = side(
            "objects", "true_boxes", "true_labels", "iscrowd", "area", "difficult", "ignore"
        )
        truth = GroundTruth(
            boxes,
            labels,
            image,
            fmt=self.ground_truth_fmt,
            crowd=crowd,
            areas=areas,
            difficult=difficult,
            ignore=ignore,
            class_names=self.class_names,
            _source=Source("the ground truth", checked=False),
        )
        image, boxes, labels, scores = side("detections", "boxes", "labels", "scores")
        found = Detections(
            boxes,
            labels,
            image,
            scores=scores,
            fmt=self.fmt,
            _source=Source("the detections", checked=False),
        )
        used = found.label.catalog.ids
        none_shared = (link_classes(found.label.catalog, truth.label.catalog, []) < 0).all()
        if none_shared or (self.protocol.federated and self.class_names is None):
            # Early in training a model may name none of the classes that are there.
            if len(used) and len(truth) and not self.protocol.federated:
                findings.append(
                    Finding(
                        "unknown_class",
                        "No detection has a class that the ground truth has: they use "
                        f"{some(used)}.",
                    )
                )
            wider = within(found.label, truth.label.catalog)[0].catalog
            truth = truth.changed(label=Column(truth.label.codes, wider))
        if self.protocol.federated:
            listed = [(at, *columns["federation"][k]) for at, k in enumerate(kept)]
            federation = Federation.of(truth.label.catalog, listed, self.class_frequencies)
            truth = truth.changed(federation=federation)
        return truth, found, findings

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and arrays only, so that a pickle outlives changes to the code."""
        rules = {
            **vars(self.protocol),
            "measure": (self.protocol.measure.name, self.protocol.measure.parameter),
        }
        return {**vars(self), "protocol": rules, "_batches": list(self._batches), "version": 1}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("version")) != 1:
            raise DataError(
                f"this Evaluator was saved in format {version}, by a later ioukit: upgrade to "
                "read it"
            )
        name, value = state["protocol"]["measure"]
        own = MEASURES[name].parameter
        rules = {**state["protocol"], "measure": Measure(name, **({own[0]: value} if own else {}))}
        vars(self).update(state, protocol=Protocol(rules["name"]).replaced(**rules))
