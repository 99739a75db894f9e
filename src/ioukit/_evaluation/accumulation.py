"""From matches to precision and recall.

Interpolated precision changes only at a true positive, so the false positives, which are most
detections, are counted once and never visited again.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ioukit._backends.cpu.compiler import (
    Bytes,
    Flags,
    Floats,
    Floats2,
    Floats3,
    Ints,
    Longs,
    Out,
    helper,
    kernel,
)
from ioukit._evaluation.candidates import Candidates
from ioukit._evaluation.ranking import Ranking

Array = Any


class Band(NamedTuple):
    """The matching for one range of sizes."""

    bit: int
    """Its bit in `Ranking.bands`."""
    ignored: Array
    """For each row of the ground truth, whether it counts neither for nor against."""
    totals: Array
    """For each class, the objects that count."""
    won: Array
    """For each candidate pair, a bit for each threshold at which it is matched."""


class Curves(NamedTuple):
    """Axes are thresholds (T), recall points (R) and classes (K). NaN for a class of no objects."""

    precision: Array
    """(T, R, K). Without recall points, R is 1 and holds the area under the curve."""
    scores: Array
    """(T, R, K): the score at which each recall point is reached."""
    recall: Array
    """(T, K)"""


@helper
def _sample(
    precision: Array,
    score: Array,
    hits: int,
    total: int,
    points: Array,
    sampled: Array,
    sampled_score: Array,
) -> None:
    """Reads one curve at the recall points. Entry k is the k-th hit; entry 0 is the start."""
    precision[0] = area = 0.0
    for k in range(hits, 0, -1):
        area += precision[k]
        precision[k - 1] = max(precision[k - 1], precision[k])
    if not len(points):
        sampled[0] = area / total
    for point in range(len(points)):
        k = max(int(points[point] * total) - 1, 0)
        while k <= hits and k / total < points[point]:
            k += 1
        if k <= hits:
            sampled[point], sampled_score[point] = precision[k], score[k]


@kernel
def _accumulate(
    starts: Longs,
    scores: Floats,
    bands: Ints,
    rank: Ints,
    position: Ints,
    truth: Ints,
    bit: int,
    ignored: Flags,
    totals: Longs,
    won: Longs,
    cap: int,
    points: Floats,
    epsilon: float,
    sampled: Out[Floats3],
    sampled_scores: Out[Floats3],
    recall: Out[Floats2],
) -> None:
    matched = np.empty((len(won), 4), np.int64)
    precision, score = np.empty(len(won) + 2), np.empty(len(won) + 2)
    pair = 0
    for label in range(len(totals)):
        # `countable` detections would be false positives if they matched nothing.
        at, count, countable = starts[label], 0, 0
        while pair < len(won) and position[pair] < starts[label + 1]:
            own = position[pair]
            if won[pair] and rank[own] < cap:
                for before in range(np.uint64(at), np.uint64(own)):
                    countable += (rank[before] < cap) & (bands[before] >> bit)
                at = own
                matched[count, 0], matched[count, 1], matched[count, 2] = won[pair], countable, own
                matched[count, 3] = 2 * ignored[truth[pair]] + (bands[own] >> bit & 1)
                count += 1
            pair += 1
        if not totals[label]:
            continue
        score[0] = scores[starts[label]] if starts[label + 1] > starts[label] else 0.0
        for threshold in range(recall.shape[1]):
            hits = spared = 0
            for k in range(count):
                # Written for every match and kept for hits: a branch here would be a coin toss.
                is_matched = matched[k, 0] >> threshold & 1
                precision[hits + 1] = (hits + 1) / (matched[k, 1] - spared + hits + 1 + epsilon)
                score[hits + 1] = scores[matched[k, 2]]
                hits += is_matched & (matched[k, 3] < 2)
                spared += is_matched & matched[k, 3]
            recall[label, threshold] = hits / totals[label]
            curve, curve_scores = sampled[label, threshold], sampled_scores[label, threshold]
            _sample(precision, score, hits, totals[label], points, curve, curve_scores)


def accumulate(
    ranking: Ranking,
    candidates: Candidates,
    band: Band,
    cap: int,
    thresholds: int,
    points: Array,
    epsilon: float,
) -> Curves:
    """`epsilon` is added to precision's denominator, as pycocotools does."""
    shape = len(band.totals), thresholds, max(len(points), 1)
    precision, scores, recall = np.zeros(shape), np.zeros(shape), np.zeros(shape[:2])
    found = ranking.starts, ranking.scores, ranking.bands, ranking.rank
    _accumulate(*found, *candidates[:2], *band, cap, points, epsilon, precision, scores, recall)
    for array in (precision, scores, recall):
        array[band.totals == 0] = np.nan
    return Curves(precision.transpose(1, 2, 0), scores.transpose(1, 2, 0), recall.T)


@kernel
def tie_spread(starts: Longs, scores: Floats, outcome: Bytes, spread: Out[Floats]) -> None:
    """For each class, how much the order of tied scores can move the sum of precision at hits.

    `outcome` is 1 for a hit, 0 for a false positive and negative for all else.
    """
    for label in range(len(spread)):
        hits = misses = tied_hits = tied_misses = 0
        for at in range(starts[label], starts[label + 1]):
            tied_hits += outcome[at] == 1
            tied_misses += outcome[at] == 0
            if at + 1 == starts[label + 1] or scores[at + 1] != scores[at]:
                if tied_hits and tied_misses:
                    for k in range(hits + 1, hits + tied_hits + 1):
                        spread[label] += k / (k + misses) - k / (k + misses + tied_misses)
                hits, misses, tied_hits, tied_misses = hits + tied_hits, misses + tied_misses, 0, 0
