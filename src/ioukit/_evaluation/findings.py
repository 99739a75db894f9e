"""What a user should know about how a score came about."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ioukit._data import layout
from ioukit._data.problems import Finding, counted
from ioukit._evaluation.engine import CAPPED, Engine
from ioukit._evaluation.mistakes import likely_mistakes

_NOTABLE_TIE_SPREAD = 0.005


def findings_of(engine: Engine) -> Iterator[Finding]:
    ranking, protocol = engine.ranking, engine.protocol
    yield from engine.findings
    if engine.joined.truth.normalized and protocol.size_ranges:
        yield Finding(
            "no_image_sizes",
            "Without --images or --image-sizes, the metrics by object size are undefined.",
        )
    for table in (engine.joined.truth, engine.joined.detections):
        if (
            not table.normalized
            and len(table) >= 20
            and layout.looks_normalized(table.boxes[:: len(table) // 200 + 1, :4])
        ):
            message = (
                f"The boxes of {table.source.name} lie in 0..1, but are taken for pixels. Metrics "
                "by size need pixels, and both sides one unit."
            )
            yield Finding("looks_normalized", message)
    if not engine.bands[0].totals.any():
        yield Finding(
            "no_ground_truth", "There are no objects to find, so every metric is undefined."
        )
    if not len(ranking.rows):
        yield Finding("no_detections", "There are no detections to score.")
        return
    yield from likely_mistakes(engine)
    outcomes = engine.outcomes(0)
    if capped := int(np.count_nonzero(outcomes.kind == CAPPED)):
        scope = "an image" if protocol.class_agnostic else "of one class in an image"
        yield Finding(
            "detections_capped",
            f"The cap of {engine.cap} detections {scope} cut {counted(capped, 'detection')}. To "
            "score them all, "
            f"use --max-detections {ranking.rank.max() + 1} (in Python, "
            "Protocol(max_detections=...)).",
        )
    if (spread := engine.tie_spread(outcomes)) >= _NOTABLE_TIE_SPREAD:
        yield Finding(
            "tied_scores",
            "Hits and false positives have tied scores, so their order in the input decides "
            f"about {spread:.3f} of AP "
            f"at threshold {protocol.iou_thresholds[0]:g}. Save scores with more digits.",
        )
