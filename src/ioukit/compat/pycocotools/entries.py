"""`evalImgs`: a dict for each class, range of sizes and image, to and from the engine."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ioukit._backends.cpu.order import by_falling_score, by_group
from ioukit._evaluation import accumulation
from ioukit._evaluation.accumulation import Band, Curves
from ioukit._evaluation.candidates import Candidates
from ioukit._evaluation.engine import Engine
from ioukit._evaluation.ranking import Ranking

Array = Any
Entry = dict[str, Any]


def match_columns(
    found: Array,
    true: Array,
    won: Array,
    thresholds: int,
    ids: tuple[Array, Array],
    ignored: Array,
    outside: Array,
) -> tuple[Array, Array, Array]:
    """`dtMatches`, `gtMatches` and `dtIgnore`, from pairs of indices into `ids` and their bits.

    An id of 0 would read as no match, so it is written as -1.
    """
    pair, threshold = np.nonzero(won[:, None] >> np.arange(thresholds) & 1)
    found, true = found[pair], true[pair]
    found_ids, true_ids = (
        np.where(own == 0, -1, own) if own.dtype.kind in "iuf" else np.full(len(own), -1)
        for own in ids
    )
    of_found, of_true = (
        np.zeros((thresholds, len(found_ids))),
        np.zeros((thresholds, len(true_ids))),
    )
    of_found[threshold, found], of_true[threshold, true] = true_ids[true], found_ids[found]
    skipped = np.tile(outside, (thresholds, 1))
    skipped[threshold, found] = ignored[true]
    return of_found, of_true, skipped


def entry(
    keys: tuple[Any, ...],
    dt_ids: Any,
    gt_ids: Any,
    matches: Sequence[Array],
    scores: Any,
    ignored: Array,
) -> Entry:
    return {
        "image_id": keys[0],
        "category_id": keys[1],
        "aRng": keys[2],
        "maxDet": keys[3],
        "dtIds": dt_ids,
        "gtIds": gt_ids,
        "dtMatches": matches[0],
        "gtMatches": matches[1],
        "dtScores": scores,
        "gtIgnore": ignored,
        "dtIgnore": matches[2],
    }


def entries_of(engine: Engine, ids: tuple[Array, Array], params: Any) -> list[Entry | None]:
    """The engine's bands after the first are `params.areaRng`."""
    ranking, truth, pairs, images = (
        engine.ranking,
        engine.truth,
        engine.candidates,
        engine.image_count,
    )
    group = engine.labels().astype(np.int64) * images + ranking.image
    order = np.flatnonzero(ranking.rank < engine.cap)
    order = order[np.argsort(group[order], kind="stable")]
    place = np.empty(len(group), np.intp)
    place[order] = np.arange(len(order))
    true_group = truth.label[engine.objects.rows].astype(np.int64) * images + engine.objects.image
    groups = np.union1d(group[order], true_group)
    edges = [
        np.searchsorted(own, groups, side).tolist()
        for own in (group[order], true_group)
        for side in ("left", "right")
    ]
    found_ids, scores = ids[0][ranking.rows[order]], ranking.scores[order].tolist()
    listed, classes = found_ids.tolist(), params.catIds if params.useCats else [-1]
    entries: list[Entry | None] = [None] * (len(classes) * len(params.areaRng) * images)
    for area, (band, bounds) in enumerate(zip(engine.bands[1:], params.areaRng, strict=True)):
        rows = engine.objects.rows[np.lexsort((band.ignored[engine.objects.rows], true_group))]
        true_place = np.empty(len(band.ignored), np.intp)
        true_place[rows] = np.arange(len(rows))
        ignored, outside = (
            band.ignored[rows].astype(np.int64),
            ranking.bands[order] >> band.bit & 1 == 0,
        )
        of_found, of_true, skipped = match_columns(
            place[pairs.position],
            true_place[pairs.truth],
            band.won,
            len(params.iouThrs),
            (found_ids, ids[1][rows]),
            ignored,
            outside,
        )
        true_ids = ids[1][rows].tolist()
        for key, start, stop, first, last in zip(groups.tolist(), *edges, strict=True):
            label, image = divmod(key, images)
            entries[(label * len(params.areaRng) + area) * images + image] = entry(
                (params.imgIds[image], classes[label], bounds, engine.cap),
                listed[start:stop],
                true_ids[first:last],
                (of_found[:, start:stop], of_true[:, first:last], skipped[:, start:stop]),
                scores[start:stop],
                ignored[first:last],
            )
    return entries


def curves_of(
    by_class: list[list[Entry]], caps: Sequence[int], thresholds: int, points: Array
) -> list[Curves]:
    """For the entries of one range of sizes, the curves at each cap."""
    entries, sizes = list(itertools.chain.from_iterable(by_class)), list(map(len, by_class))
    counts = np.array([len(own["dtScores"]) for own in entries], np.intp)
    scores = np.fromiter(
        itertools.chain.from_iterable(own["dtScores"] for own in entries), np.float64
    )
    label = np.repeat(np.repeat(np.arange(len(by_class), dtype=np.int32), sizes), counts)
    order, starts = by_group(by_falling_score(scores), label, len(by_class))
    rank = (np.arange(len(scores)) - np.repeat(counts.cumsum() - counts, counts)).astype(np.int32)

    def bits(key: str) -> Array:
        flags = (
            np.concatenate(
                [np.empty((thresholds, 0), bool), *(own[key] for own in entries)], axis=1
            )
            != 0
        )
        return sum(row.astype(np.int64) << k for k, row in enumerate(flags))[order]  # type: ignore[index]

    skipped = bits("dtIgnore")
    countable = skipped != np.bitwise_or.reduce(np.int64(1) << np.arange(thresholds))
    # Each detection gets a pair with an object that counts, and one with an object that is ignored.
    won = np.stack([bits("dtMatches") & ~skipped, skipped * countable], axis=1).ravel()
    pairs = np.flatnonzero(won)
    totals = [
        np.count_nonzero(np.concatenate([[1], *(own["gtIgnore"] for own in listed)]) == 0)
        for listed in by_class
    ]
    ranking = Ranking(order, starts, scores[order], order, countable.astype(np.int32), rank[order])
    candidates = Candidates((pairs // 2).astype(np.int32), (pairs % 2).astype(np.int32), None)
    band = Band(0, np.array([False, True]), np.array(totals, np.int64), won[pairs])
    return [
        accumulation.accumulate(
            ranking, candidates, band, cap, thresholds, points, float(np.spacing(1))
        )
        for cap in caps
    ]
