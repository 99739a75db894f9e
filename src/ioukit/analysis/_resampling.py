"""AP on resampled images, from the stored matches. The innermost loops run across the samples."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from ioukit._backends.cpu.compiler import Floats2, Ints, Longs, Out, kernel
from ioukit._evaluation.engine import Engine

Array = Any


@kernel
def _class_sums(
    weights: Floats2,
    totals: Floats2,
    starts: Longs,
    image: Ints,
    countable: Ints,
    position: Ints,
    won: Longs,
    ignored: Ints,
    thresholds: Longs,
    steps: int,
    sums: Out[Floats2],
) -> None:
    """Adds each class's AP at each threshold to `sums[class]`, for each column of `weights`.

    Recall is sampled at `steps` + 1 even points, or everywhere if `steps` is 0.
    """
    samples = weights.shape[1]
    before, running = np.empty((len(position), samples)), np.empty(samples)
    hits, spared, envelope, scale = (
        np.empty(samples),
        np.empty(samples),
        np.empty(samples),
        np.empty(samples),
    )
    first = 0
    for label in range(len(totals)):
        last, at, total = first, starts[label], sums[label]
        running[:] = 0
        while last < len(position) and position[last] < starts[label + 1]:
            for earlier in range(at, position[last]):
                if countable[earlier]:
                    weight = weights[image[earlier]]
                    for s in range(samples):
                        running[s] += weight[s]
            kept = before[last - first]
            for s in range(samples):
                kept[s] = running[s]
            at, last = position[last], last + 1
        for s in range(samples):
            scale[s] = max(steps, 1) / max(totals[label, s], 1)
        for threshold in thresholds:
            hits[:] = spared[:] = envelope[:] = 0
            for k in range(first, last):
                if won[k] >> threshold & 1:
                    weight, is_hit, counts = (
                        weights[image[position[k]]],
                        1.0 - ignored[k],
                        1.0 * countable[position[k]],
                    )
                    for s in range(samples):
                        hits[s] += is_hit * weight[s]
                        spared[s] += counts * weight[s]
            for k in range(last - 1, first - 1, -1):
                if won[k] >> threshold & 1:
                    weight, kept, counts = (
                        weights[image[position[k]]],
                        before[k - first],
                        1.0 * countable[position[k]],
                    )
                    for s in range(samples):
                        spared[s] -= counts * weight[s]
                    for s in range(0 if ignored[k] else samples):
                        precision = hits[s] / (hits[s] + kept[s] - spared[s] + 1e-300)
                        envelope[s] = precision if precision > envelope[s] else envelope[s]
                        upper, lower = hits[s] * scale[s], (hits[s] - weight[s]) * scale[s]
                        total[s] += envelope[s] * (
                            np.floor(upper + 1e-9) - np.floor(lower + 1e-9)
                            if steps
                            else upper - lower
                        )
                        hits[s] -= weight[s]
            for s in range(samples if steps else 0):
                total[s] += envelope[s]
        first = last


class Resampler:
    def __init__(self, engine: Engine, thresholds: list[int]) -> None:
        points, band, ranking = engine.protocol.recall_points, engine.bands[0], engine.ranking
        self._steps = max(len(points) - 1, 0)
        if not np.allclose(points, np.linspace(0, 1, len(points))) or len(points) == 1:
            raise ValueError("resampling needs recall points that are evenly spaced from 0 to 1")
        pairs, objects = np.flatnonzero(band.won), engine.counting()
        places = engine.truth.label[objects], engine.truth.image[objects]
        self._matches = (
            ranking.starts,
            ranking.image,
            ranking.bands & (ranking.rank < engine.cap),
            engine.candidates.position[pairs],
            band.won[pairs],
            band.ignored[engine.candidates.truth[pairs]].astype(np.int32),
            np.array(thresholds, np.int64),
        )
        self._counts = sparse.csr_array(
            (np.ones(len(objects)), places), (engine.class_count, engine.image_count)
        )

    def __call__(self, weights: Array) -> Array:
        """AP for each column of `weights`, which says how often each image was drawn."""
        totals = np.ascontiguousarray(self._counts @ weights)
        sums = np.zeros_like(totals)
        _class_sums(weights, totals, *self._matches, self._steps, sums)
        with np.errstate(invalid="ignore"):
            return (
                sums.sum(axis=0)
                / (totals > 0).sum(axis=0)
                / (len(self._matches[-1]) * (self._steps + 1))
            )
