"""What lies under each detection, whatever its class."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import Floats, Floats2, Ints, Ints2, Out, kernel
from ioukit._backends.cpu.order import by_group
from ioukit._evaluation.candidates import Candidates, find_candidates, scorer
from ioukit._evaluation.engine import Engine
from ioukit._evaluation.ranking import Objects

Array = Any
_RUNS = 16  # The images are searched in this many runs, which threads share out.


def across_classes(engine: Engine, positions: Array, objects: Array, least: float) -> Candidates:
    """The pairs of these positions and these rows of the ground truth, image by image."""
    ranking, images = engine.ranking, engine.image_count
    order, starts = by_group(positions.astype(np.int32), ranking.image, images)
    objects, true_starts = by_group(objects.astype(np.int32), engine.truth.image, images)
    edges = np.linspace(0, images, _RUNS + 1).astype(np.intp)
    by_image = ranking._replace(
        rows=ranking.rows.take(order),
        starts=starts[edges],
        image=ranking.image.take(order),
        rank=np.zeros(len(order), np.int32),
    )
    score = scorer(engine.joined.detections, engine.joined.truth, engine.protocol)
    pairs = find_candidates(
        by_image,
        Objects(objects, true_starts[edges], engine.truth.image.take(objects)),
        images,
        1,
        score,
        least,
    )
    return pairs._replace(position=order.take(pairs.position))


@kernel
def _closest(
    position: Ints,
    truth: Ints,
    value: Floats,
    label: Ints,
    true_label: Ints,
    values: Out[Floats2],
    rows: Out[Ints2],
) -> None:
    for pair in range(len(value)):
        at, other = position[pair], int(label[position[pair]] != true_label[truth[pair]])
        if value[pair] > values[other, at]:
            values[other, at], rows[other, at] = value[pair], truth[pair]


def closest(engine: Engine, pairs: Candidates) -> tuple[Array, Array]:
    """Each position's best value and object: in row 0 of its own class, in row 1 of any other."""
    shape = 2, len(engine.ranking.rows)
    values, rows = np.full(shape, -np.inf), np.full(shape, -1, np.int32)
    _closest(*pairs, engine.labels(), engine.truth.label, values, rows)
    return values, rows
