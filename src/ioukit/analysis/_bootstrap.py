"""How much of a score, or of a difference between two, is the luck of the test images."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from ioukit._backends.threads import in_parallel, ranges
from ioukit._evaluation.result import Result
from ioukit._ops.options import choice, number, whole

Array = Any
_SAMPLES_PER_TASK = 32
_FEWEST_IMAGES = 10


@dataclass(frozen=True)
class Interval:
    """`value` give or take a multiple of its standard error over resampled images."""

    metric: str
    value: float
    low: float
    high: float
    confidence: float

    def __str__(self) -> str:
        return (
            f"{self.metric} {self.value:.4f} ({100 * self.confidence:g}% interval {self.low:.4f} "
            f"to {self.high:.4f})"
        )


@dataclass(frozen=True)
class Comparison:
    a: Interval
    b: Interval
    difference: Interval
    """B less A, on the same resampled images."""
    better: str | None
    """`A`, `B`, or None if the difference may be luck."""
    verdict: str

    def __str__(self) -> str:
        return f"A:      {self.a}\nB:      {self.b}\nB - A:  {self.difference}\n\n{self.verdict}"


def _resampled(results: list[Result], metric: str, samples: int, seed: int) -> Array:
    from ioukit.analysis._resampling import Resampler

    protocol, images = results[0].protocol, results[0]._engine.image_count
    index = {f"AP{percent}": protocol.threshold_index(percent / 100) for percent in (50, 75)}
    usable = {"AP": list(range(len(protocol.iou_thresholds)))} | {
        name: [at] for name, at in index.items() if at is not None and name in results[0].metrics
    }
    resamplers = [
        Resampler(result._engine, usable[choice("metric", metric, usable)]) for result in results
    ]

    def block(span: tuple[int, int]) -> Array:
        count = span[1] - span[0]
        drawn = np.random.default_rng([seed, span[0]]).integers(images, size=(images, count))
        weights = np.bincount((drawn * count + np.arange(count)).ravel(), minlength=images * count)
        return np.array(
            [resample(weights.reshape(images, count).astype(np.float64)) for resample in resamplers]
        )

    if images < _FEWEST_IMAGES:  # Resampling so few says nothing of other images.
        return np.full((len(results), 1), math.nan)
    return np.hstack(in_parallel(block, ranges(whole("samples", samples, 10), _SAMPLES_PER_TASK)))


def _interval(
    metric: str, value: float, resampled: Array, confidence: float, lowest: float = 0
) -> Interval:
    """Centred on the value: repeated images bias the resampled APs, but not their spread."""
    defined = resampled[~np.isnan(resampled)]
    if len(defined) < 2:
        return Interval(metric, value, math.nan, math.nan, confidence)
    half = NormalDist().inv_cdf(0.5 + number("confidence", confidence, 0.01, 0.9999) / 2) * float(
        defined.std(ddof=1)
    )
    return Interval(metric, value, max(value - half, lowest), min(value + half, 1.0), confidence)


def interval(
    result: Result,
    metric: str = "AP",
    *,
    confidence: float = 0.95,
    samples: int = 1000,
    seed: int = 0,
) -> Interval:
    """A bootstrap interval for `AP`, `AP50` or `AP75`. Its ends are NaN below 10 images."""
    resampled = _resampled([result], metric, samples, seed)[0]
    return _interval(metric, result.metrics[metric], resampled, confidence)


def _same_objects(a: Result, b: Result) -> bool:
    first, second = a._engine, b._engine
    same_images = list(first.joined.images.catalog.ids) == list(second.joined.images.catalog.ids)
    return same_images and np.array_equal(
        first.truth.image[first.objects.rows], second.truth.image[second.objects.rows]
    )


def compare(
    a: Result,
    b: Result,
    metric: str = "AP",
    *,
    confidence: float = 0.95,
    samples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """Whether two models differ by more than luck, by a paired bootstrap over their images."""
    if a.protocol != b.protocol or not _same_objects(a, b):
        raise ValueError(
            "two results can be compared only on the same images, ground truth and protocol. If "
            "some images have no labels, list them all"
        )
    first, second = _resampled([a, b], metric, samples, seed)
    values = a.metrics[metric], b.metrics[metric]
    gap = _interval(metric, values[1] - values[0], second - first, confidence, -1)
    better = "B" if gap.low > 0 else "A" if gap.high < 0 else None
    if better:
        verdict = f"{better} is better, by {abs(gap.value):.4f} {metric}."
    elif math.isnan(gap.low):
        verdict = "There are too few images or objects to tell the two apart."
    else:
        verdict = "No clear difference: on these images, the gap could be luck."
    return Comparison(
        _interval(metric, values[0], first, confidence),
        _interval(metric, values[1], second, confidence),
        gap,
        better,
        verdict,
    )
