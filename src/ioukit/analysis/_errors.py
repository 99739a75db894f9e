"""The AP lost to each kind of error, as TIDE (Bolya et al. 2020) defines them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ioukit._backends.threads import in_parallel
from ioukit._data.catalog import Key
from ioukit._evaluation.metrics import overall
from ioukit._evaluation.result import Result
from ioukit._evaluation.summary import text_table
from ioukit._ops.host import converted
from ioukit._ops.options import threshold_for, whole
from ioukit.analysis._thresholds import best_score

if TYPE_CHECKING:
    from ioukit._evaluation.engine import Engine

Array = Any
KINDS = {
    "class": "on an object, but of another class",
    "localisation": "of the right class, but too far off",
    "both": "of another class, and too far off",
    "duplicate": "on an object that was already found",
    "background": "on no object",
    "missed": "objects that no detection is near",
}
_CLASS, _LOCALISATION, _BOTH, _DUPLICATE, _BACKGROUND = range(5)


class WorstImage(NamedTuple):
    """Counted at the score threshold with the best F1."""

    image_id: Key
    name: str
    missed: int
    false_positives: int


@dataclass(frozen=True)
class Errors:
    iou_threshold: float
    ap: float
    """AP at that one threshold."""
    lost: dict[str, float]
    """For each kind, the AP gained by fixing it alone. The gains do not add up to 1 - AP."""
    counts: dict[str, int]
    offsets: dict[str, tuple[float, float]]
    """The median and the spread (half of the middle 68%) of how matched boxes are off: `shift_x`
    and `shift_y` in object sizes, and `scale` and `aspect` as ratios to the object's."""
    score_threshold: float
    worst_images: list[WorstImage]

    def __str__(self) -> str:
        tables: list[Any] = [
            [
                ["error", "AP lost", "count"],
                *([kind, self.lost[kind], self.counts[kind]] for kind in KINDS),
            ],
            [
                ["matched boxes", "median", "spread"],
                *([name, *values] for name, values in self.offsets.items()),
            ],
            [
                ["worst images", "missed", "false positives"],
                *(image[1:] for image in self.worst_images),
            ],
        ]
        return "\n\n".join(
            [
                f"Errors at threshold {self.iou_threshold:g}, where AP is {self.ap:.4f}",
                *map(text_table, tables),
            ]
        )


def _average_precision(engine: Engine, kind: Array, starts: Array, totals: Array) -> float:
    """Of outcomes in ranked order."""
    from ioukit._evaluation.accumulation import Band, accumulate
    from ioukit._evaluation.candidates import Candidates

    hits, zeros = np.flatnonzero(kind == 1).astype(np.int32), np.zeros(len(kind), np.int32)
    ranking = engine.ranking._replace(
        starts=starts, scores=np.zeros(len(kind)), bands=(kind >= 0).astype(np.int32), rank=zeros
    )
    band = Band(0, np.zeros(1, bool), totals, np.ones(len(hits), np.int64))
    curves = accumulate(
        ranking,
        Candidates(hits, zeros[: len(hits)], None),
        band,
        1,
        1,
        np.array(engine.protocol.recall_points),
        0.0,
    )
    # As in tidecv, a class left without objects scores 0 while it still has detections.
    detected = np.diff(np.r_[0, ranking.bands.cumsum()][starts]) > 0
    present = (totals > 0) | ((engine.bands[0].totals > 0) & detected)
    return overall(np.nan_to_num(curves.precision[..., present]))


def _moved_to_their_class(
    engine: Engine, kind: Array, positions: Array, labels: Array
) -> tuple[Array, Array]:
    """The outcomes and class starts once these positions are hits of these classes."""
    starts, scores, places = (
        engine.ranking.starts,
        engine.ranking.scores,
        np.empty(len(labels), np.intp),
    )
    for label in np.unique(labels):
        own = scores[starts[label] : starts[label + 1]][::-1]
        places[labels == label] = starts[label + 1] - np.searchsorted(
            own, scores[positions[labels == label]]
        )
    return np.insert(kind, np.sort(places), 1), starts + np.r_[
        0, np.bincount(labels, minlength=engine.class_count).cumsum()
    ]


def _offsets(engine: Engine, pairs: Array) -> dict[str, tuple[float, float]]:
    found, truth = engine.joined.detections, engine.joined.truth
    a = converted(
        found.boxes[engine.ranking.rows[engine.candidates.position[pairs]]], found.fmt, "cxcywh"
    )
    b = converted(truth.boxes[engine.candidates.truth[pairs]], truth.fmt, "cxcywh")
    with np.errstate(all="ignore"):
        (x, y), (wider, taller) = ((a[:, :2] - b[:, :2]) / b[:, 2:]).T, (a[:, 2:] / b[:, 2:]).T
        columns = {
            "shift_x": x,
            "shift_y": y,
            "scale": np.sqrt(wider * taller),
            "aspect": wider / taller,
        }
    offsets = {}
    for name, values in columns.items():
        finite = values[np.isfinite(values)]
        low, middle, high = (
            np.quantile(finite, [0.16, 0.5, 0.84]).tolist() if len(finite) else [math.nan] * 3
        )
        offsets[name] = middle, (high - low) / 2
    return offsets


def _worst_images(
    engine: Engine, kind: Array, objects: Array, least_score: float, most: int
) -> list[WorstImage]:
    ranking, catalog = engine.ranking, engine.joined.images.catalog
    confident = np.flatnonzero(ranking.scores >= least_score)
    hits, false = (
        np.bincount(ranking.image[confident[kind[confident] == own]], minlength=len(catalog))
        for own in (1, 0)
    )
    missed, names = (
        np.bincount(engine.truth.image[objects], minlength=len(catalog)) - hits,
        catalog.shown(),
    )
    worst = np.argsort(-(missed + false), kind="stable")[:most].tolist()
    return [
        WorstImage(catalog.ids[k], str(names[k]), int(missed[k]), int(false[k]))
        for k in worst
        if missed[k] + false[k]
    ]


def _classified(
    engine: Engine, false: Array, objects: Array, foreground: float, background: float
) -> tuple[Array, Array]:
    """For each false positive, its kind of error and the object that a fix would put it on."""
    from ioukit.analysis._neighbours import across_classes, closest

    values, rows = closest(engine, across_classes(engine, false, objects, background))
    (own, other), rows = values[:, false], rows[:, false]
    tests = [
        (own >= background) & (own <= foreground),
        other >= foreground,
        own >= foreground,
        np.maximum(own, other) <= background,
    ]
    error = np.select(tests, [_LOCALISATION, _CLASS, _DUPLICATE, _BACKGROUND], _BOTH)
    return error, np.select([error == _LOCALISATION, error == _CLASS], list(rows), -1)


def errors(
    result: Result,
    iou_threshold: float | None = None,
    *,
    background_threshold: float = 0.1,
    worst: int = 10,
) -> Errors:
    """What the detector gets wrong.

    Args:
        iou_threshold: By default the protocol's lowest.
        background_threshold: At or below this, a detection is not near an object at all.
        worst: How many of the worst images to name.
    """
    engine, index = result._at(iou_threshold)
    foreground, totals = engine.protocol.iou_thresholds[index], engine.bands[0].totals
    background = min(
        threshold_for(engine.protocol.measure.name, background_threshold, "background_threshold"),
        foreground,
    )
    kind, pairs = engine.outcomes(index)
    false, objects = np.flatnonzero(kind == 0), engine.counting()
    error, target = _classified(engine, false, objects, foreground, background)
    free = np.zeros(len(engine.joined.truth) + 1, bool)
    free[objects], free[engine.candidates.truth[pairs]] = True, False
    # Of the errors that point at one free object, the most confident is the one that a fix keeps.
    claims = np.flatnonzero(free[target])
    claims = claims[np.argsort(-engine.ranking.scores[false[claims]], kind="stable")]
    claims = claims[np.unique(target[claims], return_index=True)[1]]
    free[target] = False
    missed, starts = (
        np.bincount(engine.truth.label[free[:-1]], minlength=len(totals)),
        engine.ranking.starts,
    )

    def fixed(code: int) -> float:
        outcomes, own = kind.copy(), claims[error[claims] == code]
        outcomes[false[error == code]] = -1
        if code == _CLASS:
            return _average_precision(
                engine,
                *_moved_to_their_class(
                    engine, outcomes, false[own], engine.truth.label[target[own]]
                ),
                totals,
            )
        outcomes[false[own]] = 1
        return _average_precision(engine, outcomes, starts, totals)

    ap, least_score = _average_precision(engine, kind, starts, totals), best_score(engine, kind)
    after = [
        *in_parallel(fixed, range(5)),
        _average_precision(engine, kind, starts, totals - missed),
    ]
    return Errors(
        foreground,
        ap,
        {
            name: max(value - ap, 0.0) if value == value else 0.0
            for name, value in zip(KINDS, after, strict=True)
        },
        dict(
            zip(KINDS, [*np.bincount(error, minlength=5).tolist(), int(missed.sum())], strict=True)
        ),
        _offsets(engine, pairs[kind[engine.candidates.position[pairs]] == 1]),
        least_score,
        _worst_images(engine, kind, objects, least_score, whole("worst", worst, 0)),
    )
