"""LVIS's rules for a data set in which each image is labelled for only some classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends.cpu.order import by_falling_score, by_group
from ioukit._data.joining import Joined
from ioukit._data.problems import DataError, Finding, counted
from ioukit._evaluation.ranking import Side

Array = Any


def _best_of_each_image(image: Array, scores: Array, cap: int) -> Array:
    """Whether each detection is among its image's best, whatever the class."""
    kept = np.ones(len(image), bool)
    if np.bincount(image).max(initial=0) > cap:
        rows, starts = by_group(by_falling_score(scores), image, int(image.max()) + 1)
        kept[rows] = np.arange(len(rows)) - starts[image[rows]] < cap
    return kept


def apply(joined: Joined, truth: Side, found: Side, cap: int) -> tuple[Side, Side, list[Finding]]:
    """Keeps the detections whose class was looked for in their image.

    Where it was not looked for exhaustively, an unmatched one gets no area, so that it counts in
    no range of sizes.
    """
    federation, classes = joined.truth.federation, len(joined.classes.catalog)
    if federation is None:
        raise DataError(
            f"the lvis protocol needs LVIS ground truth, but {joined.truth.source.name} has no "
            "neg_category_ids"
        )

    def keys(pairs: Array) -> Array:
        image, label = joined.images.of_truth[pairs[:, 0]], joined.classes.of_truth[pairs[:, 1]]
        return (image.astype(np.int64) * classes + label)[(image >= 0) & (label >= 0)]

    # The lvis package leaves out whatever has no area (test_lvis.py).
    objects = truth.rows[truth.area[truth.rows] > 0]
    own = found.image.astype(np.int64) * classes + found.label
    looked_for = np.isin(
        own,
        np.r_[
            truth.image[objects].astype(np.int64) * classes + truth.label[objects],
            keys(federation.absent),
        ],
    )
    under_cap = _best_of_each_image(joined.detections.image.codes, joined.detections.scores, cap)
    rows = found.rows[(under_cap & looked_for & (found.area > 0))[found.rows]]
    findings = []
    if cut := int((~under_cap[found.rows]).sum()):
        findings.append(
            Finding(
                "detections_capped",
                f"The cap of {cap} detections an image cut {counted(cut, 'detection')}.",
            )
        )
    if rest := len(found.rows) - cut - len(rows) + len(truth.rows) - len(objects):
        message = (
            f"As LVIS prescribes, {counted(rest, 'box')} were left out: their class was not "
            "looked for in their image, or they have no area."
        )
        findings.append(Finding("federated", message))
    area = np.where(np.isin(own, keys(federation.incomplete)), np.nan, found.area)
    return truth._replace(rows=objects), found._replace(rows=rows, area=area), findings
