"""The small made-up data set that `ioukit demo` scores: street scenes and a middling detector."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_WIDTH, _HEIGHT = 640, 480
_CLASSES = {1: ("person", 0.4), 2: ("car", 1.8), 3: ("bicycle", 1.2), 4: ("dog", 1.3)}
"""Each class's name, and its usual width over height."""


def _box(rng: random.Random, label: int) -> list[float]:
    height = 16 * 13 ** rng.random()
    width = height * _CLASSES[label][1] * rng.uniform(0.8, 1.25)
    return [rng.uniform(0, _WIDTH - width), rng.uniform(0, _HEIGHT - height), width, height]


def _guesses(
    rng: random.Random, label: int, box: list[float]
) -> Iterator[tuple[int, list[float], float]]:
    """Small objects are found less often and less well. Some get a duplicate or a wrong class."""
    ease = min(1.0, 0.55 + box[3] / 150)
    for chance, confidence in ((0.95 * ease, 1.0), (0.15, 0.5)):
        if rng.random() < chance:
            error = rng.uniform(0.02, 0.2) / ease
            moved = [x + rng.uniform(-error, error) * box[2 + k % 2] for k, x in enumerate(box)]
            named = label if rng.random() < 0.93 else label % len(_CLASSES) + 1
            yield named, moved, confidence * (1 - error) * rng.uniform(0.55, 1)


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write the ground truth and the detections as COCO JSON. They are the same every time."""
    rng = random.Random(0)
    images: list[dict[str, Any]] = []
    objects: list[dict[str, Any]] = []
    results = []
    for image in range(1, 61):
        images.append(
            {"id": image, "file_name": f"street_{image:03}.jpg", "width": _WIDTH, "height": _HEIGHT}
        )
        labels = rng.choices(list(_CLASSES), [5, 4, 2, 1], k=2 + int(6 * rng.random()))
        found = [(label, _box(rng, label), 0.7 * rng.random() ** 2) for label in labels[:2]]
        for label in labels:
            box = [round(x, 1) for x in _box(rng, label)]
            record = {"id": len(objects) + 1, "image_id": image, "category_id": label, "bbox": box}
            objects.append({**record, "area": round(box[2] * box[3], 2), "iscrowd": 0})
            found.extend(_guesses(rng, label, box))
        for label, box, score in found:
            rounded = [round(x, 2) for x in box]
            results.append(
                {"image_id": image, "category_id": label, "bbox": rounded, "score": round(score, 5)}
            )
    categories = [{"id": key, "name": name} for key, (name, _) in _CLASSES.items()]
    paths = folder / "ground_truth.json", folder / "detections.json"
    paths[0].write_text(
        json.dumps({"info": {}, "images": images, "categories": categories, "annotations": objects})
    )
    paths[1].write_text(json.dumps(results))
    return paths
