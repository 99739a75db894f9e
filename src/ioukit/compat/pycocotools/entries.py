"""`evalImgs`: a dict for each class, range of sizes and image, to and from the engine."""

from __future__ import annotations

import contextlib
import gc
import itertools
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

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


class Groups(NamedTuple):
    """What the entries of each (image, class) have in common over the ranges of sizes."""

    keys: list[tuple[Any, Any]]
    found_ids: list[list[Any]]
    scores: list[list[Any]]
    found_spans: list[slice]
    true_spans: list[slice]


def make_entries(
    groups: Groups,
    bounds: Any,
    cap: int,
    true_ids: list[Any],
    ignored: Array,
    matches: tuple[Array, Array, Array],
) -> list[Entry]:
    """An entry for each group, cut from whole columns. `matches` are from `match_columns`."""
    of_found, of_true, skipped = matches
    # Most groups have no objects. With a list for each, Python's search for cycles takes longer
    # than all the rest.
    no_ids, no_matches, no_flags = true_ids[:0], of_true[:, :0], ignored[:0]
    return [
        {
            "image_id": image,
            "category_id": label,
            "aRng": bounds,
            "maxDet": cap,
            "dtIds": found_ids,
            "gtIds": (listed := true_ids[theirs] or no_ids),
            "dtMatches": of_found[:, own],
            "gtMatches": of_true[:, theirs] if listed else no_matches,
            "dtScores": scores,
            "gtIgnore": ignored[theirs] if listed else no_flags,
            "dtIgnore": skipped[:, own],
        }
        for (image, label), found_ids, scores, own, theirs in zip(*groups, strict=True)
    ]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Entries hold no cycles, yet so many new dicts would set off searches of the whole heap."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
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
    found_spans, true_spans = (
        list(map(slice, *(own.searchsorted(groups, side).tolist() for side in ("left", "right"))))
        for own in (group[order], true_group)
    )
    found_ids, scores = ids[0][ranking.rows[order]], ranking.scores[order].tolist()
    listed, classes = found_ids.tolist(), params.catIds if params.useCats else [-1]
    label, image = np.divmod(groups, images)
    keys = [
        (params.imgIds[i], classes[c]) for i, c in zip(image.tolist(), label.tolist(), strict=True)
    ]
    own_ids, own_scores = (list(map(own.__getitem__, found_spans)) for own in (listed, scores))
    common = Groups(keys, own_ids, own_scores, found_spans, true_spans)
    entries = np.full((len(classes), len(params.areaRng), images), None)
    for area, (band, bounds) in enumerate(zip(engine.bands[1:], params.areaRng, strict=True)):
        rows = engine.objects.rows[np.lexsort((band.ignored[engine.objects.rows], true_group))]
        true_place = np.empty(len(band.ignored), np.intp)
        true_place[rows] = np.arange(len(rows))
        ignored, outside = (
            band.ignored[rows].astype(np.int64),
            ranking.bands[order] >> band.bit & 1 == 0,
        )
        matches = match_columns(
            place[pairs.position],
            true_place[pairs.truth],
            band.won,
            len(params.iouThrs),
            (found_ids, ids[1][rows]),
            ignored,
            outside,
        )
        entries[label, area, image] = make_entries(
            common, bounds, engine.cap, ids[1][rows].tolist(), ignored, matches
        )
    return entries.ravel().tolist()


def curves_of(
    by_class: list[list[Entry]], caps: Sequence[int], thresholds: int, points: Array
) -> list[Curves]:
    """For the entries of one range of sizes, the curves at each cap."""
    entries, sizes = list(itertools.chain.from_iterable(by_class)), list(map(len, by_class))
    by_entry = list(map(itemgetter("dtScores"), entries))
    counts = np.fromiter(map(len, by_entry), np.intp, len(entries))
    scores = np.fromiter(itertools.chain.from_iterable(by_entry), np.float64, counts.sum())
    labels = np.arange(len(by_class), dtype=np.int32).repeat(sizes)
    order, starts = by_group(by_falling_score(scores), labels.repeat(counts), len(by_class))
    rank = (np.arange(len(scores)) - np.repeat(counts.cumsum() - counts, counts)).astype(np.int32)

    def bits(key: str, wanted: Array) -> Array:
        columns = map(itemgetter(key), itertools.compress(entries, wanted.tolist()))
        flags = np.concatenate([np.empty((thresholds, 0), bool), *columns], axis=1) != 0
        packed = np.zeros(len(scores), np.int64)
        packed[wanted.repeat(counts)] = sum(row * np.int64(1 << k) for k, row in enumerate(flags))
        return packed[order]

    ignored = list(map(itemgetter("gtIgnore"), entries))
    objects = np.fromiter(map(len, ignored), np.intp, len(entries))
    matched, skipped = bits("dtMatches", objects > 0), bits("dtIgnore", counts > 0)
    countable = skipped != np.bitwise_or.reduce(np.int64(1) << np.arange(thresholds))
    # Each detection gets a pair with an object that counts, and one with an object that is ignored.
    won = np.stack([matched & ~skipped, skipped * countable], axis=1).ravel()
    pairs = np.flatnonzero(won)
    counting = np.concatenate([[], *itertools.compress(ignored, objects.tolist())]) == 0
    totals = np.bincount(labels.repeat(objects)[counting], minlength=len(by_class))
    ranking = Ranking(order, starts, scores[order], order, countable.astype(np.int32), rank[order])
    candidates = Candidates((pairs // 2).astype(np.int32), (pairs % 2).astype(np.int32), None)
    band = Band(0, np.array([False, True]), np.array(totals, np.int64), won[pairs])
    return [
        accumulation.accumulate(
            ranking, candidates, band, cap, thresholds, points, float(np.spacing(1))
        )
        for cap in caps
    ]
