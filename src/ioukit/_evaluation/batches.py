"""From the dicts of a training loop to compact, checked columns."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ioukit._data.catalog import Key, as_keys
from ioukit._data.problems import DataError
from ioukit._formulas.boxes import FORMATS
from ioukit._ops.checks import fault, first_invalid_by_kernel
from ioukit._ops.libraries import on_numpy, to_numpy

Array = Any
Batch = dict[str, Any]
Images = Sequence[Mapping[str, Any]]
_OPTIONAL = {"iscrowd": False, "difficult": False, "ignore": False, "area": np.nan}
_ALIASES = {"iscrowd": "crowd", "area": "areas"}  # As `GroundTruth` calls them.
_FEDERATED = ("neg_category_ids", "not_exhaustive_category_ids")


def _joined(parts: list[Any], tail: tuple[int, ...] = ()) -> Array:
    """One new host array. Tensors are joined where they are, so a device is waited for once."""
    parts = [part for part in parts if len(part)]
    if not parts:
        return np.empty((0, *tail), np.int8)
    torch = sys.modules.get("torch")
    if torch and all(isinstance(part, torch.Tensor) for part in parts):
        joined = to_numpy(torch.cat(parts))
    else:
        joined = np.concatenate(
            [part if type(part) is np.ndarray else to_numpy(part) for part in parts]
        )
    if joined.shape[1:] != tail:
        raise ValueError(
            f"each must have shape {('N', *tail)}, not {('N', *joined.shape[1:])}".replace("'", "")
        )
    return joined


def _column(
    side: str, images: Images, key: str, counts: list[int] | None, tail: tuple[int, ...] = ()
) -> tuple[Array, list[int]]:
    try:
        parts = [image[key] for image in images]
        lengths = list(map(len, parts))
        if counts is not None and lengths != counts:
            raise ValueError(f"the images have {lengths} of them, but {counts} boxes")
        return _joined(parts, tail), lengths
    except KeyError:
        raise ValueError(f"each image of {side} needs the key {key!r}") from None
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(
            f"{side} must be a list with a dict an image, and its {key} are wrong: {error}"
        ) from None


def _place(side: str, row: int, counts: list[int], ids: list[Key] | None) -> str:
    index = int(np.searchsorted(np.cumsum(counts), row, "right"))
    return (
        f"{side}, image {f'{index} of the batch' if ids is None else repr(ids[index])}, row "
        f"{row - sum(counts[:index])}"
    )


def _boxes(side: str, images: Images, fmt: str, ids: list[Key] | None) -> tuple[Array, list[int]]:
    boxes, counts = _column(side, images, "boxes", None, (FORMATS[fmt].columns,))
    boxes = np.ascontiguousarray(boxes, on_numpy.working_type(boxes) if len(boxes) else np.float32)
    if (row := first_invalid_by_kernel(boxes, fmt)) is not None:
        raise DataError(f"{_place(side, row, counts, ids)}: the box is {fault(boxes, row, fmt)}")
    return boxes, counts


def collect(
    truth: Images, found: Images, ids: list[Key] | None, true_fmt: str, fmt: str, federated: bool
) -> Batch:
    if len(truth) != len(found) or (ids is not None and len(ids) != len(truth)):
        given = f"{len(truth)} in ground_truth, {len(found)} in detections" + (
            "" if ids is None else f" and {len(ids)} image_ids"
        )
        raise ValueError(f"a batch needs one entry an image in each list, but has {given}")
    batch: Batch = {"ids": ids, "token": os.urandom(12)}
    batch["true_boxes"], objects = _boxes("ground_truth", truth, true_fmt, ids)
    batch["boxes"], detections = _boxes("detections", found, fmt, ids)
    batch.update(
        objects=objects,
        detections=detections,
        true_labels=_column("ground_truth", truth, "labels", objects)[0],
    )
    batch.update(
        {key: _column("detections", found, key, detections)[0] for key in ("labels", "scores")}
    )
    if not (finite := np.isfinite(batch["scores"])).all():
        raise DataError(
            f"{_place('detections', int(finite.argmin()), detections, ids)}: the score is not "
            "finite"
        )
    if (
        any(objects)
        and any(detections)
        and batch["true_boxes"][:, :4].max() <= 1.5
        and np.median(batch["boxes"][:, 2:4]) > 8
    ):
        raise DataError(
            "the ground truth looks normalised to 0..1, but the detections are in pixels: scale "
            "it by each image's size"
        )
    for key, default in _OPTIONAL.items():
        alias = _ALIASES.get(key, key)
        if any(key in image or alias in image for image in truth):
            filled = [
                image if key in image else {key: image.get(alias, np.full(count, default))}
                for image, count in zip(truth, objects, strict=True)
            ]
            batch[key] = _column("ground_truth", filled, key, objects)[0]
    if "area" in batch and (batch["area"] < 0).any():
        raise DataError(
            f"{_place('ground_truth', int(batch['area'].argmin()), objects, ids)}: the area is "
            "negative"
        )
    if federated:
        if not all(key in image for image in truth for key in _FEDERATED):
            raise ValueError(
                "for the lvis protocol, each image of ground_truth needs "
                f"{' and '.join(_FEDERATED)}"
            )
        batch["federation"] = [
            tuple(as_keys(image[key], key) for key in _FEDERATED) for image in truth
        ]
    return batch


def stacked(batches: list[Batch], true_fmt: str, fmt: str) -> Batch:
    """All batches as one. Images without ids are numbered in order."""
    whole: Batch = {
        key: [item for batch in batches for item in batch.get(key) or ()]
        for key in ("ids", "objects", "detections", "federation")
    }
    whole["ids"] = whole["ids"] or list(range(len(whole["objects"])))
    for key, own in (("true_boxes", true_fmt), ("boxes", fmt)):
        whole[key] = np.concatenate(
            [np.empty((0, FORMATS[own].columns)), *(batch[key] for batch in batches)]
        )
    for key in ("true_labels", "labels", "scores"):
        whole[key] = _joined([batch[key] for batch in batches])
    for key, default in _OPTIONAL.items():
        whole[key] = _joined(
            [
                batch[key] if key in batch else np.full(len(batch["true_boxes"]), default)
                for batch in batches
            ]
        )
    return whole
