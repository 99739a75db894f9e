"""Runs a protocol on joined tables, and keeps the matches for later questions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends.cpu.order import by_group
from ioukit._backends.threads import in_parallel
from ioukit._data.joining import Joined
from ioukit._data.problems import Finding
from ioukit._data.tables import Table
from ioukit._evaluation import accumulation, federated, matching
from ioukit._evaluation.accumulation import Band, Curves
from ioukit._evaluation.candidates import find_candidates, scorer
from ioukit._evaluation.protocols import Protocol
from ioukit._evaluation.ranking import Side, group_objects, rank_detections

Array = Any
NO_CAP = 2**31 - 1
HIT, FALSE, IGNORED, CAPPED = 1, 0, -1, -2


class Outcomes(NamedTuple):
    """What became of each position of the ranking, at one threshold and range of sizes."""

    kind: Array
    """`HIT`, `FALSE`, `IGNORED` or `CAPPED`."""
    pairs: Array
    """The candidate pairs that matched."""


def _side(
    table: Table, images: Array, classes: Array, joined: Joined, class_agnostic: bool
) -> Side:
    count = len(joined.classes.catalog)
    if class_agnostic and not joined.classes.is_subset:
        classes = np.where(classes < 0, count, classes).astype(np.int32)
    image, label = images.take(table.image.codes), classes.take(table.label.codes)
    if (images >= 0).all() and (classes >= 0).all():
        rows = np.arange(len(table), dtype=np.int32)
    else:
        rows = np.flatnonzero((image | label) >= 0).astype(np.int32)
    if class_agnostic:  # pycocotools still lists an image's boxes class by class.
        rows, label = by_group(rows, label, count + 1)[0], np.zeros_like(label)
    area = table.box_areas()
    if table.areas is not None:
        area = np.where(np.isnan(table.areas), area, table.areas)
    return Side(rows, image, label, area)


def least_values(given: Sequence[float], strict: bool) -> Array:
    thresholds = np.array(given, np.float64)
    if strict:
        return np.nextafter(thresholds, math.inf)
    return np.minimum(thresholds, 1 - 1e-10)  # As in pycocotools: rounding can miss exactly 1.


class Engine:
    """The matches of one evaluation. Band 0 covers all sizes; the protocol's ranges follow."""

    def __init__(self, joined: Joined, protocol: Protocol) -> None:
        self.joined, self.protocol = joined, protocol
        truth, found, images, classes = (
            joined.truth,
            joined.detections,
            joined.images,
            joined.classes,
        )
        self.image_count = len(images.catalog)
        self.class_count = 1 if protocol.class_agnostic else len(classes.catalog)
        self.cap = min(protocol.max_detections[-1], NO_CAP) if protocol.max_detections else NO_CAP
        counts, merged = (self.image_count, self.class_count), protocol.class_agnostic
        self.truth = _side(truth, images.of_truth, classes.of_truth, joined, merged)
        side = _side(found, images.of_detections, classes.of_detections, joined, merged)
        self.findings: list[Finding] = []
        if protocol.federated:
            self.truth, side, self.findings = federated.apply(joined, self.truth, side, self.cap)
        self.objects = group_objects(self.truth, *counts)
        self.size_ranges = np.array(
            [(0.0, math.inf), *(bounds[1:] for bounds in protocol.size_ranges)]
        )
        self.ranking = rank_detections(
            side, found.scores, *counts, self.size_ranges, protocol.matching == "coco"
        )
        least, score = (
            least_values(protocol.iou_thresholds, protocol.strict),
            scorer(found, truth, protocol),
        )
        self.candidates = find_candidates(
            self.ranking, self.objects, self.image_count, self.cap, score, least.min()
        )
        passes = matching.passing(self.candidates, least, truth.crowd, protocol.matching == "voc")
        self.bands = in_parallel(lambda bit: self._band(passes, bit), range(len(self.size_ranges)))
        self._curves: dict[tuple[int, int], Curves] = {}

    def _band(self, passes: Array, bit: int) -> Band:
        table, truth, (low, high) = self.joined.truth, self.truth, self.size_ranges[bit]
        set_aside = table.crowd | table.difficult if self.protocol.ignore_difficult else table.crowd
        ignored = set_aside | table.ignore | (truth.area < low) | (truth.area > high)
        if bit and table.normalized:  # Without image sizes, no object is known to be in the range.
            ignored[:] = True
        counting = truth.rows[~ignored[truth.rows]]
        totals = np.bincount(truth.label[counting], minlength=self.class_count).astype(np.int64)
        return Band(
            bit, ignored, totals, matching.match(self.candidates, passes, ignored, set_aside)
        )

    def curves(self, views: list[tuple[int, int]]) -> list[Curves]:
        """The curves for each (band, cap)."""
        protocol = self.protocol
        rules = len(protocol.iou_thresholds), np.array(protocol.recall_points, np.float64)
        epsilon = float(np.spacing(1)) if protocol.matching == "coco" else 0.0

        def compute(view: tuple[int, int]) -> None:
            band, cap = self.bands[view[0]], min(view[1], NO_CAP)
            self._curves[view] = accumulation.accumulate(
                self.ranking, self.candidates, band, cap, *rules, epsilon
            )

        in_parallel(compute, [view for view in dict.fromkeys(views) if view not in self._curves])
        return [self._curves[view] for view in views]

    def labels(self) -> Array:
        """Each position's class."""
        return np.repeat(np.arange(self.class_count, dtype=np.int32), np.diff(self.ranking.starts))

    def counting(self) -> Array:
        """The rows of the ground truth that are there to be found."""
        return self.truth.rows[~self.bands[0].ignored[self.truth.rows]]

    def outcomes(self, threshold: int, band_index: int = 0) -> Outcomes:
        band, ranking = self.bands[band_index], self.ranking
        kind = (ranking.bands & (1 << band.bit) != 0).view(np.int8) - 1
        kind[ranking.rank >= self.cap] = CAPPED
        pairs = np.flatnonzero(band.won >> threshold & 1)
        ignored = band.ignored[self.candidates.truth[pairs]]
        kind[self.candidates.position[pairs]] = np.where(ignored, IGNORED, HIT)
        return Outcomes(kind, pairs)

    def tie_spread(self, outcomes: Outcomes) -> float:
        """About how far apart the best and the worst order of tied scores put AP."""
        totals, spread = self.bands[0].totals, np.zeros(self.class_count)
        accumulation.tie_spread(self.ranking.starts, self.ranking.scores, outcomes.kind, spread)
        return float(np.mean(spread[totals > 0] / totals[totals > 0])) if totals.any() else 0.0
