"""Looks for a mistake in the input behind a low score.

Repairs are tried on the most confident detections of a few images. Only one that clearly helps
there is evaluated in full, and it is reported only if it clearly raises AP.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ioukit._data.catalog import loose, positions
from ioukit._data.joining import Joined
from ioukit._data.linking import IMAGE_SPELLINGS, by_name
from ioukit._data.names import COCO_80_TO_91
from ioukit._data.problems import Finding
from ioukit._evaluation.candidates import pair_values
from ioukit._evaluation.engine import HIT, Engine
from ioukit._evaluation.metrics import overall
from ioukit._evaluation.repairs import Repair, repairs
from ioukit._formulas.boxes import ROTATED
from ioukit._ops.host import converted

Array = Any
_IMAGES, _OBJECTS, _DETECTIONS = 150, 200, 12
_WELL_PLACED = 0.65  # Few real detectors would fit better than this, once repaired.


def _first_of_each(image: Array, most: Array | int) -> Array:
    """Of sorted image numbers, whether each is among the first `most` of its image."""
    return np.arange(len(image)) - np.searchsorted(image, image) < most


class _Sample:
    """Each of some images' best detections, paired with all its objects whatever their class."""

    def __init__(self, engine: Engine, images: int, spare: int = 0) -> None:
        self.joined = joined = engine.joined
        true_image = engine.truth.image
        rows = engine.counting()
        chosen, present = np.zeros(engine.image_count + 1, bool), np.unique(true_image[rows])
        chosen[present[:: len(present) // images + 1]] = True
        rows = rows[chosen[true_image[rows]]]
        rows = rows[np.argsort(true_image[rows], kind="stable")]
        self.true = rows[_first_of_each(true_image[rows], _OBJECTS)]
        counts = np.bincount(true_image[self.true], minlength=engine.image_count)
        image = joined.images.of_detections[joined.detections.image.codes]
        rows = np.flatnonzero(chosen[image])
        rows = rows[np.lexsort((-joined.detections.scores[rows], image[rows]))]
        self.found = rows[
            _first_of_each(image[rows], np.minimum(counts[image[rows]], _DETECTIONS) + spare)
        ]
        each = counts[image[self.found]]
        self.starts = each.cumsum() - each
        self.first = np.repeat(np.arange(len(self.found), dtype=np.int32), each)
        offsets = (counts.cumsum() - counts)[image[self.found]] - self.starts
        self.second = (np.arange(len(self.first)) + np.repeat(offsets, each)).astype(np.int32)

    def boxes(self) -> list[Array]:
        return [self.joined.detections.boxes[self.found], self.joined.truth.boxes[self.true]]

    def values(self, found: Array, true: Array) -> Array:
        kind = "iou", self.joined.detections.fmt, self.joined.truth.fmt
        return np.nan_to_num(
            pair_values(kind, (found, true, np.zeros(len(true)), 0.0, 0.0), self.first, self.second)
        )

    def fit(self, found: Array, true: Array) -> float:
        """Near 1 if every detection lies exactly on an object, and 0 if none comes close."""
        return float(
            np.mean(
                2 * np.maximum(np.maximum.reduceat(self.values(found, true), self.starts) - 0.5, 0)
            )
        )


def _sizes(joined: Joined, side: int, rows: Array | slice) -> Array:
    sizes = np.vstack([joined.images.gathered(joined.truth.known_sizes()), [1, 1]])
    if side:
        return sizes[joined.images.of_truth[joined.truth.image.codes[rows]]]
    return sizes[joined.images.of_detections[joined.detections.image.codes[rows]]]


def _repaired(repair: Repair, boxes: Array, sizes: Array, fmt: str) -> Array:
    return converted(repair.undo(boxes, sizes), "xyxy", fmt)


def _box_repair(sample: _Sample) -> tuple[str, str, Joined] | None:
    joined, given = sample.joined, sample.boxes()
    tables = joined.detections, joined.truth
    best, chosen = 1.25 * sample.fit(*given) + 0.03, None
    if best > _WELL_PLACED:
        return None
    for side, (whose, rows) in enumerate(
        (("The detections", sample.found), ("The ground truth's boxes", sample.true))
    ):
        sizes, fmt = _sizes(joined, side, rows), tables[side].fmt
        sized = not (np.isnan(sizes).any() or joined.truth.normalized)
        for repair in (
            () if fmt in ROTATED else repairs(given[side], fmt, sized, whose, frames=not side)
        ):
            boxes = list(given)
            boxes[side] = _repaired(repair, given[side], sizes, fmt)
            if (fit := sample.fit(*boxes)) > best:
                best, chosen = (
                    1.02 * fit,
                    (side, repair),
                )  # An earlier, simpler repair wins a near tie.
    if chosen is None:
        return None
    side, repair = chosen
    table = tables[side]
    boxes = _repaired(repair, table.boxes, _sizes(joined, side, slice(None)), table.fmt)
    changed: dict[str, Any] = {"truth" if side else "detections": table.changed(boxes=boxes)}
    return repair.mistake, repair.fix, replace(joined, **changed)


def _votes(sample: _Sample) -> Array:
    """For each of the detections' classes, how strongly its boxes lie on objects of each class."""
    joined, values = sample.joined, sample.values(*sample.boxes())
    close = (values >= 0.5) & (values == np.maximum.reduceat(values, sample.starts)[sample.first])
    found, true = sample.found[sample.first[close]], sample.true[sample.second[close]]
    votes = np.zeros((len(joined.detections.label.catalog), len(joined.classes.catalog)))
    scores = joined.detections.scores[found]
    confidence = (scores - scores.min(initial=0)) ** 2 + 1e-9
    np.add.at(
        votes,
        (
            joined.detections.label.codes[found],
            joined.classes.of_truth[joined.truth.label.codes[true]],
        ),
        confidence,
    )
    return votes


def _agreement(votes: Array, links: Array) -> float:
    linked = np.flatnonzero(links >= 0)
    return float(votes[linked, links[linked]].sum() / (votes.sum() or 1))


def _renumberings(joined: Joined) -> Iterator[tuple[str, str, Array]]:
    own = [loose(key) for key in joined.detections.label.catalog.ids]
    to_80 = {new: old for old, new in COCO_80_TO_91.items()}
    numbers = [key for key in own if isinstance(key, int)]
    table: Any
    for mistake, fix, table in [
        ("off by one: too low", "add 1 to each", {key: key + 1 for key in numbers}),
        ("off by one: too high", "take 1 from each", {key: key - 1 for key in numbers}),
        (
            "COCO's 80 indices, where the ground truth has its 91 ids",
            "use --class-map coco80-to-91",
            COCO_80_TO_91,
        ),
        (
            "COCO's 91 ids, where the ground truth has its 80 indices",
            "map them with --class-map",
            to_80,
        ),
    ]:
        yield (
            mistake,
            fix,
            positions([table.get(key, "") for key in own], joined.classes.catalog.ids),
        )


def _class_repair(engine: Engine, sample: _Sample) -> tuple[str, str, Joined] | None:
    joined = engine.joined
    if (
        engine.protocol.class_agnostic
        or len(joined.detections.label.catalog) * engine.class_count > 2e7
    ):
        return None
    votes = _votes(sample)
    if (
        votes.max(axis=1, initial=0).sum()
        <= (_agreement(votes, joined.classes.of_detections) + 0.2) * votes.sum()
    ):
        return None
    from scipy.optimize import linear_sum_assignment

    votes, links = _votes(_Sample(engine, 20_000, spare=20)), np.full(len(votes), -1, np.int32)
    rows, columns = linear_sum_assignment(votes, maximize=True)
    links[rows] = columns
    mistake, fix, simple = max(_renumberings(joined), key=lambda entry: _agreement(votes, entry[2]))
    if _agreement(votes, simple) >= 0.95 * _agreement(votes, links):
        links = simple
    elif _agreement(votes, links) >= 0.6:
        moved = rows[links[rows] != joined.classes.of_detections[rows]]
        names = joined.detections.label.catalog.shown(), joined.classes.catalog.shown()
        examples = ", ".join(
            f"{names[0][k]!r} lies on {names[1][links[k]]!r}"
            for k in moved[np.argsort(-votes[moved, links[moved]])][:3]
        )
        mistake, fix = (
            f"permuted ({examples})",
            "give their names in the model's order with --det-names, or use --class-map",
        )
    else:
        return None
    return (
        f"The detections' classes seem to be {mistake}",
        fix,
        replace(joined, classes=replace(joined.classes, of_detections=links)),
    )


def _image_repair(joined: Joined) -> tuple[str, str, Joined] | None:
    found, images = joined.detections.image.catalog, joined.images
    if found.names or not images.catalog.names:
        return None
    links = by_name(found.ids, images.catalog.names, IMAGE_SPELLINGS[-1:])
    if ((links < 0) & (images.of_detections >= 0)).any() or (
        links == images.of_detections
    ).mean() > 0.9:
        return None
    mistake = (
        "The detections' image ids seem to be the numbers in the file names, not the ground "
        "truth's ids"
    )
    return (
        mistake,
        "give each a file_name, or the right id",
        replace(joined, images=replace(images, of_detections=links)),
    )


def _is_suspicious(engine: Engine, precision: Array) -> bool:
    """A weak detector is still mostly right where it is most confident, in most classes."""
    if (loosest := overall(precision[0])) >= 0.6 or not engine.bands[0].totals.any():
        return False
    if loosest < 0.25:
        return True
    kind, scores = engine.outcomes(0).kind, engine.ranking.scores
    sample = scores[:: len(scores) // 2000 + 1]
    confident = kind[
        scores >= np.quantile(sample, max(1 - engine.bands[0].totals.sum() / 8 / len(scores), 0))
    ]
    return bool(np.count_nonzero(confident == HIT) < 0.75 * np.count_nonzero(confident >= 0))


def likely_mistakes(engine: Engine) -> Iterator[Finding]:
    precision = engine.curves([(0, engine.cap)])[0].precision
    if not _is_suspicious(engine, precision) or len((sample := _Sample(engine, _IMAGES)).found) < 2:
        return
    with np.errstate(all="ignore"):
        found = _image_repair(engine.joined), _box_repair(sample) or _class_repair(engine, sample)
    for mistake, fix, joined in filter(None, found):
        again = Engine(joined, engine.protocol.replaced(size_ranges=()))
        before, after = overall(precision), overall(again.curves([(0, again.cap)])[0].precision)
        if after >= 1.25 * before + 0.05:
            yield Finding(
                "likely_mistake",
                f"{mistake}. Once repaired, AP is {after:.3f} in place of {before:.3f}. To fix "
                f"it, {fix}.",
            )
            return
