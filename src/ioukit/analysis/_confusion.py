"""Which classes are taken for which."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ioukit._backends import cpu
from ioukit._evaluation.result import Result
from ioukit._ops.options import number
from ioukit.analysis._thresholds import best_score

Array = Any


@dataclass(frozen=True, eq=False)
class Confusion:
    """`matrix[i, j]` counts the objects of class i that were detected as class j.

    The last row holds detections on no object, and the last column objects without a detection.
    """

    matrix: Array
    labels: tuple[str, ...]
    score_threshold: float


def confusion(
    result: Result, iou_threshold: float | None = None, *, score_threshold: float | None = None
) -> Confusion:
    """The confusion matrix, by default at the score threshold with the best F1.

    The diagonal holds the evaluation's own hits. Its false positives then take, by falling score,
    the closest object of another class that is still free.
    """
    from ioukit._evaluation.engine import least_values
    from ioukit.analysis._neighbours import across_classes

    engine, index = result._at(iou_threshold)
    kind, pairs = engine.outcomes(index)
    floor = (
        best_score(engine, kind)
        if score_threshold is None
        else number("score_threshold", score_threshold)
    )
    scores, labels, true_labels, classes = (
        engine.ranking.scores,
        engine.labels(),
        engine.truth.label,
        engine.class_count,
    )
    at = engine.candidates.position[pairs]
    found = engine.candidates.truth[pairs[(kind[at] == 1) & (scores[at] >= floor)]]
    false, free = (
        np.flatnonzero((kind == 0) & (scores >= floor)),
        np.setdiff1d(engine.counting(), found),
    )
    least = least_values(engine.protocol.iou_thresholds, engine.protocol.strict)[index]
    near = across_classes(engine, false, free, least)
    order = np.lexsort((-near.value, -scores[near.position]))
    order = order[labels[near.position[order]] != true_labels[near.truth[order]]]
    rows, cols = near.position[order].astype(np.int64), near.truth[order].astype(np.int64)
    chosen = cpu.assignment.greedy(rows, cols, np.zeros(len(rows)), (len(kind), len(true_labels)))
    matrix = np.zeros((classes + 1, classes + 1), np.int64)
    np.add.at(matrix, (true_labels[found], true_labels[found]), 1)
    np.add.at(matrix, (true_labels[cols[chosen]], labels[rows[chosen]]), 1)
    np.add.at(matrix, (classes, labels[np.setdiff1d(false, rows[chosen])]), 1)
    np.add.at(matrix, (true_labels[np.setdiff1d(free, cols[chosen])], classes), 1)
    return Confusion(matrix, (*result.class_names, "background"), floor)
