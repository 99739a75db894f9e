"""The worst images, as outlines over an optional small picture."""

from __future__ import annotations

import base64
import io
from dataclasses import replace
from typing import Any

import numpy as np

from ioukit._data.images import with_images
from ioukit._data.request import Request
from ioukit._evaluation.result import Result
from ioukit._ops.host import converted
from ioukit.analysis import Errors

Array = Any
_MOST_OUTLINES = 300


def data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _thumbnail(path: str) -> str | None:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            image.thumbnail((640, 640))
            (ImageOps.exif_transpose(image) or image).convert("RGB").save(
                content := io.BytesIO(), "JPEG", quality=80
            )
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return data_address("jpeg", content.getvalue())


def scenes(result: Result, errors: Errors, images: Any) -> list[dict[str, Any]]:
    engine, index = result._at(errors.iou_threshold)
    joined, ranking, (kind, pairs) = engine.joined, engine.ranking, engine.outcomes(index)
    truth, found, labels = joined.truth, joined.detections, engine.labels()
    if images is None:  # Pictures that were merely found beside the labels are not copied.
        truth = truth if truth.pictures_given else truth.changed(pictures=())
    else:
        listed = truth.image._replace(catalog=replace(truth.image.catalog, declared=True))
        truth = with_images(truth.changed(image=listed), Request("gt", images=images))
    confident = ranking.scores >= errors.score_threshold
    missed = np.setdiff1d(
        engine.counting(),
        engine.candidates.truth[pairs[confident[engine.candidates.position[pairs]]]],
    )
    own_index, sizes = (
        joined.images.gathered(np.arange(len(truth.image.catalog))),
        truth.known_sizes(),
    )
    drawn = []
    for worst in errors.worst_images:
        image = joined.images.catalog.ids.index(worst.image_id)
        shown, lost = (
            np.flatnonzero(confident & (ranking.image == image) & (kind >= 0)),
            missed[engine.truth.image[missed] == image],
        )
        quads = np.vstack(
            [
                converted(truth.boxes[lost], truth.fmt, "quad"),
                converted(found.boxes[ranking.rows[shown]], found.fmt, "quad"),
            ]
        )
        notes = [("missed", result.class_names[engine.truth.label[row]]) for row in lost]
        notes += [
            (
                "hit" if kind[at] else "false",
                f"{result.class_names[labels[at]]} {ranking.scores[at]:.2f}",
            )
            for at in shown
        ]
        own = own_index[image]
        size = (
            sizes[own]
            if not np.isnan(sizes[own]).any()
            else np.ones(2)
            if truth.normalized
            else quads.reshape(-1, 2).max(axis=0, initial=1)
        )
        quads = quads * np.tile(size, 4) if truth.normalized else quads
        outlines = [
            (*note, " ".join(f"{x:.5g}" for x in quad))
            for note, quad in zip(notes[:_MOST_OUTLINES], quads, strict=False)
        ]
        path = truth.pictures[own] if own < len(truth.pictures) else None
        drawn.append(
            {
                **worst._asdict(),
                "size": size.tolist(),
                "outlines": outlines,
                "picture": path and _thumbnail(path),
            }
        )
    return drawn
