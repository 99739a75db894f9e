"""Decides which image and class of the ground truth each detection refers to."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, Key, as_keys, loose, positions, unique_positions
from ioukit._data.problems import DataError, Finding, counted, some
from ioukit._data.tables import Detections, GroundTruth

Array = Any
IMAGE_SUFFIX = re.compile(
    r"\.(avif|bmp|dcm|dng|gif|hei[cf]|jfif|jp2|jpe?g|mpo|p[fgp]m|png|tiff?|webp)$", re.I
)


@dataclass(frozen=True)
class Axis:
    """The images, or the classes, that are evaluated, in the order of their ids."""

    catalog: Catalog
    of_truth: Array
    """For each entry of the ground truth's own catalog, its index here, or -1 if left out."""
    of_detections: Array
    """The same for the detections' catalog."""
    is_subset: bool


@dataclass(frozen=True)
class Joined:
    truth: GroundTruth
    detections: Detections
    images: Axis
    classes: Axis
    findings: tuple[Finding, ...]


def _composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def image_path(name: str) -> str:
    """An image's name without its extension, with `/` between folders."""
    return IMAGE_SUFFIX.sub("", _composed(name).replace("\\", "/"))


def _image_stem(name: str) -> Key:
    return image_path(name).rpartition("/")[2]


def _plain_class(name: str) -> Key:
    return re.sub(r"[\s_-]+", " ", _composed(name).strip().casefold())


Spellings = Sequence[Callable[[str], Key]]
IMAGE_SPELLINGS: Spellings = (str, image_path, _image_stem, lambda name: loose(_image_stem(name)))
CLASS_SPELLINGS: Spellings = (str, _plain_class)


def by_name(
    names: Sequence[Key | None], among: Sequence[Key | None], spellings: Spellings
) -> Array:
    """Where each name is, or -1, by the strictest spelling that singles out one entry a side."""
    found = np.full(len(names), -1, np.int32)
    for spell in spellings:
        if (found >= 0).all():
            break
        theirs = unique_positions(None if name is None else spell(str(name)) for name in among)
        ours = unique_positions(None if name is None else spell(str(name)) for name in names)
        taken = set(found.tolist()) | {-1}
        for spelled, index in ours.items():
            if index >= 0 and found[index] < 0 and theirs.get(spelled, -1) not in taken:
                found[index] = theirs.get(spelled, -1)
    return found


def _link(
    found: Catalog, truth: Catalog, spellings: Spellings, noun: str, findings: list[Finding]
) -> Array:
    """For each of the detections' entries, the ground truth's entry, or -1."""
    by_id = positions(found.ids, truth.ids)
    if found.names and truth.names:
        named = by_name(found.names, truth.names, spellings)
        has_name = np.array([name is not None for name in found.names])
        same = [
            at >= 0 and truth.names[at] == name for at, name in zip(by_id, found.names, strict=True)
        ]
        links: Array = np.where(has_name & ~np.array(same), named, by_id)
        moved = np.flatnonzero((links >= 0) & (links != by_id))
        if len(moved):
            examples = some([found.names[index] for index in moved])
            message = (
                f"The two sides give different ids to the same {noun} ({examples}). They were "
                "joined by name."
            )
            findings.append(Finding(f"{noun}_id_conflict", message))
        return links.astype(np.int32)
    if (by_id >= 0).all():
        return by_id
    # One side's ids may be the other's names: file stems as image ids, or names as labels.
    named = by_name(found.shown(), truth.shown(), spellings)
    return named if (named >= 0).sum() > (by_id >= 0).sum() else by_id


def _chosen(wanted: Iterable[Key], truth: Catalog, spellings: Spellings, noun: str) -> Array:
    keys = as_keys(wanted, f"the chosen {noun} ids")
    by_id, named = positions(keys, truth.ids), np.full(len(keys), -1)
    if any(isinstance(key, str) for key in keys):
        texts = list(dict.fromkeys(key for key in keys if isinstance(key, str)))
        place = dict(zip(texts, by_name(texts, truth.shown(), spellings), strict=True))
        named = np.array([place.get(key, -1) for key in keys])  # type: ignore[arg-type]
    chosen = np.where(named >= 0, named, by_id)
    if not keys:
        raise ValueError(f"the choice of {noun} ids is empty: leave it out to evaluate all")
    if (chosen < 0).any():
        unknown = [key for key, at in zip(keys, chosen, strict=True) if at < 0]
        raise DataError(
            f"the ground truth has no {noun} {some(unknown)}. It has {some(truth.shown(), 5)}"
        )
    return chosen


def _axis(truth: Catalog, links: Array, chosen: Array | None) -> Axis:
    kept = range(len(truth)) if chosen is None else set(chosen.tolist())
    # pycocotools sorts ids, and this order settles tied scores between images.
    mixed = len(set(map(type, truth.ids))) > 1
    order = sorted(kept, key=(list(map(str, truth.ids)) if mixed else truth.ids).__getitem__)
    of_truth = np.full(len(truth) + 1, -1, np.int32)  # The spare entry is where -1 links land.
    of_truth[order] = np.arange(len(order))
    names = truth.names and [truth.names[index] for index in order]
    catalog = Catalog([truth.ids[index] for index in order], names)
    return Axis(catalog, of_truth[:-1], of_truth[links], len(order) < len(truth))


def _unlinked(links: Array, codes: Array, catalog: Catalog) -> tuple[list[Key], int]:
    """The entries that detections use but the ground truth lacks, and how many use them."""
    if (links >= 0).all():
        return [], 0
    uses = np.bincount(codes, minlength=len(links)) * (links < 0)
    shown = catalog.shown()
    return [shown[index] for index in np.flatnonzero(uses).tolist()], int(uses.sum())


def _nothing_shared(
    noun: str, truth: GroundTruth, found: Detections, theirs: Sequence[Key], ours: Sequence[Key]
) -> DataError:
    return DataError(
        f"{found.source.name} and {truth.source.name} have no {noun} in common: the detections use "
        f"{some(theirs)}, and the ground truth has {some(ours) or 'none'}"
    )


def _join_images(
    truth: GroundTruth, found: Detections, wanted: Iterable[Key] | None, findings: list[Finding]
) -> Axis:
    catalog = truth.image.catalog
    links = _link(found.image.catalog, catalog, IMAGE_SPELLINGS, "image", findings)
    unknown, count = _unlinked(links, found.image.codes, found.image.catalog)
    if count and count == len(found):
        raise _nothing_shared("image", truth, found, unknown, catalog.ids)
    if count:
        fix = (
            "Use the ground truth of the same split"
            if catalog.declared
            else "If they have no objects, list all images with GroundTruth(images=...)"
        )
        raise DataError(
            f"{found.source.name}: {counted(count, 'detection')} on images that "
            f"{truth.source.name} "
            f"does not have: {some(unknown)}. {fix}"
        )
    return _axis(
        catalog,
        links,
        None if wanted is None else _chosen(wanted, catalog, IMAGE_SPELLINGS, "image"),
    )


def _join_classes(
    truth: GroundTruth,
    found: Detections,
    wanted: Iterable[Key] | None,
    class_agnostic: bool,
    findings: list[Finding],
) -> Axis:
    catalog = truth.label.catalog
    links = _link(found.label.catalog, catalog, CLASS_SPELLINGS, "class", findings)
    unknown, count = _unlinked(links, found.label.codes, found.label.catalog)
    if count and not (class_agnostic and wanted is None):
        if count == len(found) and len(catalog):
            raise _nothing_shared("class", truth, found, unknown, catalog.shown())
        message = (
            f"Not scored: {counted(count, 'detection')} of classes that the ground truth does not "
            f"have ({some(unknown)})."
        )
        findings.append(Finding("unknown_class", message))
    return _axis(
        catalog,
        links,
        None if wanted is None else _chosen(wanted, catalog, CLASS_SPELLINGS, "class"),
    )


def join(
    truth: GroundTruth,
    detections: Detections,
    image_ids: Iterable[Key] | None = None,
    classes: Iterable[Key] | None = None,
    class_agnostic: bool = False,
) -> Joined:
    """Link the two tables, and narrow them to the chosen images and classes."""
    findings = [*truth.source.findings, *detections.source.findings]
    images = _join_images(truth, detections, image_ids, findings)
    labels = _join_classes(truth, detections, classes, class_agnostic, findings)
    return Joined(truth, detections, images, labels, tuple(findings))
