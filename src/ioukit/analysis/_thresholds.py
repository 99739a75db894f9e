"""Which score threshold to ship."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ioukit._evaluation.result import Result
from ioukit._evaluation.summary import text_table
from ioukit._ops.options import number

if TYPE_CHECKING:
    from ioukit._evaluation.engine import Engine

Array = Any


class OperatingPoint(NamedTuple):
    """What keeping the detections that score at least `score_threshold` gives.

    The threshold is NaN, and nothing is kept, if no threshold reaches the goal.
    """

    score_threshold: float
    precision: float
    recall: float
    f1: float
    true_positives: int
    false_positives: int
    missed: int


@dataclass(frozen=True)
class Thresholds:
    goal: str
    overall: OperatingPoint
    """One threshold for all classes, with their counts pooled."""
    per_class: dict[str, OperatingPoint]

    def __str__(self) -> str:
        points = [("(overall)", self.overall), *self.per_class.items()]
        # In full, as a rounded threshold would keep other detections.
        rows = [[name, repr(point[0]), *point[1:]] for name, point in points if any(point[4:])]
        header = ["class", "threshold", "precision", "recall", "F1", "hits", "false", "missed"]
        return f"Score thresholds for {self.goal}\n\n{text_table([header, *rows])}"


def _point(
    scores: Array,
    kind: Array,
    total: int,
    precision: float | None = None,
    recall: float | None = None,
) -> OperatingPoint:
    """A best cut lies at the score of a hit, and takes all that tie with it."""
    hits, false = np.sort(scores[kind == 1]), np.sort(scores[kind == 0])
    cuts = np.unique(hits)[::-1]
    tp, fp = (len(own) - np.searchsorted(own, cuts) for own in (hits, false))
    f1 = 2 * tp / (tp + fp + total)
    if precision is not None:
        good = np.flatnonzero(tp / (tp + fp) >= precision)[-1:]
    elif recall is not None:
        good = np.flatnonzero(tp / max(total, 1) >= recall)[:1]
    else:
        good = np.flatnonzero(f1 == f1.max(initial=0))[:1]
    if not len(good):
        none = 0.0 if total else math.nan
        return OperatingPoint(math.nan, math.nan, none, none, 0, 0, total)
    at, found, wrong = good[0], int(tp[good[0]]), int(fp[good[0]])
    return OperatingPoint(
        float(cuts[at]),
        found / (found + wrong),
        found / total,
        float(f1[at]),
        found,
        wrong,
        total - found,
    )


def best_score(engine: Engine, kind: Array) -> float:
    """The overall threshold with the best F1, or one that keeps everything if nothing is a hit."""
    best = _point(engine.ranking.scores, kind, int(engine.bands[0].totals.sum())).score_threshold
    return float(engine.ranking.scores.min(initial=0)) if math.isnan(best) else best


def thresholds(
    result: Result,
    iou_threshold: float | None = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
) -> Thresholds:
    """The score thresholds for the best F1, or for at least a `precision` or a `recall`.

    A precision is reached with the most recall, and a recall with the highest threshold. They are
    fitted to this data, so expect a little less on new images.
    """
    if precision is not None and recall is not None:
        raise ValueError("give a precision or a recall, not both")
    wanted = {
        name: number(name, value, 0, 1)
        for name, value in (("precision", precision), ("recall", recall))
        if value is not None
    }
    engine, index = result._at(iou_threshold)
    kind, scores, totals = (
        engine.outcomes(index).kind,
        engine.ranking.scores,
        engine.bands[0].totals.tolist(),
    )
    spans = map(slice, engine.ranking.starts, engine.ranking.starts[1:])
    return Thresholds(
        "".join(f"a {name} of {value:g}" for name, value in wanted.items()) or "the best F1",
        _point(scores, kind, sum(totals), **wanted),
        result._by_class(
            _point(scores[own], kind[own], total, **wanted)
            for own, total in zip(spans, totals, strict=True)
        ),
    )
