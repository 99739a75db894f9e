"""Brings the two tables onto the same images, classes and units."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, Column, Key, as_keys, loose, positions
from ioukit._data.linking import (
    CLASS_SPELLINGS,
    IMAGE_SPELLINGS,
    Spellings,
    alike,
    by_name,
    first_found,
    link_classes,
    link_images,
)
from ioukit._data.problems import DataError, Finding, counted, some
from ioukit._data.tables import Detections, GroundTruth

Array = Any


@dataclass(frozen=True)
class Axis:
    """The images, or the classes, that are evaluated, in the order of their ids."""

    catalog: Catalog
    of_truth: Array
    """For each entry of the ground truth's own catalog, its index here, or -1 if left out."""
    of_detections: Array
    """The same for the detections' catalog."""
    is_subset: bool

    def gathered(self, values: Array) -> Array:
        """From a value for each entry of the ground truth's catalog to one for each entry here."""
        present = np.flatnonzero(self.of_truth >= 0)
        return values[present[np.argsort(self.of_truth[present])]]


@dataclass(frozen=True)
class Joined:
    """Both tables are in pixels, or both are normalised."""

    truth: GroundTruth
    detections: Detections
    images: Axis
    classes: Axis
    findings: tuple[Finding, ...]


def _chosen(keys: Sequence[Key], catalog: Catalog, spellings: Spellings) -> Array:
    """Text is looked up as a name first. A list of numbers is ids if it can be."""
    by_id = positions(keys, catalog.ids)
    if (by_id >= 0).all() and not any(isinstance(key, str) and key.startswith("0") for key in keys):
        return by_id
    named = by_name(keys, catalog.shown(), spellings)
    named = first_found(named, by_name(keys, catalog.ids, spellings))
    return first_found(named, by_id)


def _choice(wanted: Iterable[Key], noun: str) -> list[Key]:
    keys = list(dict.fromkeys(as_keys(wanted, f"the chosen {noun} ids")))
    if not keys:
        raise ValueError(f"the choice of {noun} ids is empty: leave it out to evaluate all")
    return keys


def _unknown_choice(keys: Sequence[Key], chosen: Array, catalog: Catalog, noun: str) -> DataError:
    unknown = [key for key, at in zip(keys, chosen, strict=True) if at < 0]
    return DataError(
        f"the ground truth has no {noun} {some(unknown)}. It has {some(catalog.shown(), 5)}"
    )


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


def _unlinked(links: Array, column: Column) -> tuple[list[int], int]:
    """The entries that detections use but the ground truth lacks, and how many use them."""
    if (links >= 0).all():
        return [], 0
    uses = np.bincount(column.codes, minlength=len(links)) * (links < 0)
    return np.flatnonzero(uses).tolist(), int(uses.sum())


def _shown(catalog: Catalog, entries: Iterable[int]) -> list[Key]:
    return list(map(catalog.shown().__getitem__, entries))


def _nothing_shared(
    noun: str,
    truth: GroundTruth,
    found: Detections,
    theirs: Sequence[Key],
    ours: Sequence[Key],
    fix: str = "",
) -> DataError:
    return DataError(
        f"{found.source.name} and {truth.source.name} have no {noun} in common: the detections use "
        f"{some(theirs)}, and the ground truth has {some(ours) or 'none'}{fix}"
    )


def _listed_images(
    truth: GroundTruth, wanted: Iterable[Key], findings: list[Finding]
) -> tuple[GroundTruth, Array]:
    """A listed image that has no label file is one without objects."""
    keys, catalog = _choice(wanted, "image"), truth.image.catalog
    chosen = _chosen(keys, catalog, IMAGE_SPELLINGS)
    if not (missing := [key for key, at in zip(keys, chosen, strict=True) if at < 0]):
        return truth, chosen
    if catalog.declared or (len(missing) == len(keys) and len(catalog)):
        raise _unknown_choice(keys, chosen, catalog, "image")
    findings.append(
        Finding(
            "images_without_labels",
            f"Taken to have no objects: {counted(len(missing), 'listed image')} without labels "
            f"({some(missing)}).",
        )
    )
    chosen[chosen < 0] = np.arange(len(missing)) + len(catalog)
    return truth.with_more_images(missing), chosen


def _in_same_frames(truth: GroundTruth, found: Detections) -> Detections:
    """The detections with their video frames counted from where the ground truth starts."""
    ours, theirs = found.source.first_frame, truth.source.first_frame
    if ours is None or theirs is None or ours == theirs:
        return found
    frames = [int(key) - ours + theirs for key in found.image.catalog.ids]
    return found.changed(image=Column(found.image.codes, Catalog(frames)))


def _join_images(
    truth: GroundTruth, found: Detections, wanted: Iterable[Key] | None, findings: list[Finding]
) -> tuple[GroundTruth, Axis]:
    chosen = None
    if wanted is not None:
        truth, chosen = _listed_images(truth, wanted, findings)
    catalog = truth.image.catalog
    links = link_images(found.image.catalog, catalog, findings)
    entries, count = _unlinked(links, found.image)
    unknown, stray = _shown(found.image.catalog, entries), counted(count, "detection")
    if count and (links < 0).all():
        raise _nothing_shared("image", truth, found, unknown, catalog.ids)
    if (first := truth.source.first_frame) is not None and first - 1 in map(loose, unknown):
        raise DataError(
            f"{found.source.name} has detections before the first frame of {truth.source.name}, "
            "so it counts frames from 0 where MOTChallenge counts from 1. Add 1 to each frame"
        )
    if count and wanted is not None:
        findings.append(
            Finding(
                "unlisted_images",
                f"Not scored: {stray} on images that are neither listed nor in the ground truth "
                f"({some(unknown)}).",
            )
        )
    elif count and truth.source.omits_empty_images and not catalog.declared:
        findings.append(
            Finding(
                "background_images",
                f"Counted as false positives: {stray} on {counted(len(unknown), 'image')} without "
                f"labels ({some(unknown)}).",
            )
        )
        links[entries] = np.arange(len(entries)) + len(catalog)
        truth = truth.with_more_images(unknown)
    elif count:
        how = "--images or --image-list" if truth.source.file_format else "GroundTruth(images=...)"
        fix = (
            "Use the ground truth of the same split"
            if catalog.declared
            else f"If they have no objects, name all images with {how}"
        )
        raise DataError(
            f"{found.source.name}: {stray} on images that {truth.source.name} does not have: "
            f"{some(unknown)}. {fix}"
        )
    return truth, _axis(truth.image.catalog, links, chosen)


def _check_numbering(truth: GroundTruth, found: Detections, findings: list[Finding]) -> None:
    """Bare class numbers in the detections mean something only if both sides count alike."""
    catalog, used = truth.label.catalog, found.label.catalog
    if not found.source.numbered_classes or used.names or not len(used):
        return
    from_zero = set(catalog.ids) == set(range(len(catalog)))
    bare = not catalog.names and all(isinstance(loose(key), int) for key in catalog.ids)
    both_yolo = truth.source.numbered_classes and str(found.source.file_format).startswith("yolo")
    if bare or both_yolo or (from_zero and len(catalog) == 1):
        return
    if from_zero and not truth.source.numbered_classes:
        findings.append(
            Finding(
                "classes_joined_by_number",
                "The detections' class numbers were taken for the ground truth's ids. If they are "
                "not, use --det-names.",
            )
        )
        return
    raise DataError(
        f"{found.source.name} numbers its classes ({some(used.ids)}) without saying which of "
        f"{some(catalog.shown())} they are. "
        "Give their names in order with --det-names, or map them with --class-map (for COCO, "
        "--class-map coco80-to-91)"
    )


def _without_empty_twins(labels: Column) -> Catalog:
    """Some exporters add a class without objects that has a real one's name. It loses the name."""
    catalog = labels.catalog
    if not catalog.names or len(set(catalog.names)) == len(catalog):
        return catalog
    used = np.bincount(labels.codes, minlength=len(catalog)) > 0
    real = set(itertools.compress(catalog.names, used))
    names = [
        name if has_objects or name not in real else None
        for name, has_objects in zip(catalog.names, used, strict=True)
    ]
    return replace(catalog, names=names)


def _join_classes(
    truth: GroundTruth,
    found: Detections,
    wanted: Iterable[Key] | None,
    class_agnostic: bool,
    findings: list[Finding],
) -> Axis:
    catalog, chosen = truth.label.catalog, None
    linkable = _without_empty_twins(truth.label)
    links = link_classes(found.label.catalog, linkable, findings)
    if wanted is not None:
        keys = _choice(wanted, "class")
        named = by_name(
            [key if isinstance(key, str) else None for key in keys],
            linkable.shown(),
            CLASS_SPELLINGS,
        )
        if ((chosen := first_found(named, positions(keys, catalog.ids))) < 0).any():
            raise _unknown_choice(keys, chosen, catalog, "class")
    if not class_agnostic or wanted is not None:
        if not catalog.declared and (twins := alike(catalog.shown())):
            findings.append(
                Finding(
                    "similar_classes",
                    "The ground truth spells some classes in several ways, which count as "
                    f"different classes: {some(twins, 6)}.",
                )
            )
        _check_numbering(truth, found, findings)
        entries, count = _unlinked(links, found.label)
        unknown = _shown(found.label.catalog, entries)
        uses = Counter(linkable.shown())
        if repeated := [name for name in unknown if uses[name] > 1]:
            raise DataError(
                f"{truth.source.name} has several classes named {some(repeated)}, so the "
                "detections could mean either. Rename one, or give the ids with --class-map"
            )
        if count and count == len(found) and len(catalog):
            raise _nothing_shared(
                "class",
                truth,
                found,
                unknown,
                catalog.shown(),
                ". Name numbered classes with --names, or use --class-map or --class-agnostic",
            )
        if count:
            message = (
                f"Not scored: {counted(count, 'detection')} of classes that the ground truth does "
                f"not have ({some(unknown)})."
            )
            findings.append(Finding("unknown_class", message))
    return _axis(catalog, links, chosen)


def _in_one_unit(
    truth: GroundTruth, found: Detections, images: Axis
) -> tuple[GroundTruth, Detections]:
    if not (truth.normalized or found.normalized):
        return truth, found
    sizes = np.vstack([images.gathered(truth.known_sizes()), [1, 1]])  # Left-out images land last.
    theirs = found.known_sizes()
    helps = (images.of_detections >= 0) & np.isnan(sizes[images.of_detections]).any(axis=1)
    sizes[images.of_detections[helps]] = theirs[helps]
    own = sizes[images.of_truth], sizes[images.of_detections]
    for table, known in zip((truth, found), own, strict=True):
        lacking = np.flatnonzero(
            np.isnan(known).any(axis=1) & (np.bincount(table.image.codes, minlength=len(known)) > 0)
        )
        if table.normalized and len(lacking):
            if all(side.normalized or not len(side) for side in (truth, found)):
                return truth.changed(normalized=True), found.changed(normalized=True)
            raise DataError(
                f"{table.source.name} has normalised boxes, but the size of "
                f"{some(_shown(table.image.catalog, lacking.tolist()))} is not known. "
                "Give --images or --image-sizes"
            )
    return truth.in_pixels(own[0]), found.in_pixels(own[1])


def join(
    truth: GroundTruth,
    detections: Detections,
    image_ids: Iterable[Key] | None = None,
    classes: Iterable[Key] | None = None,
    class_agnostic: bool = False,
) -> Joined:
    """Link the two tables, and narrow them to the chosen images and classes."""
    findings = [*truth.source.findings, *detections.source.findings]
    detections = _in_same_frames(truth, detections)
    truth, images = _join_images(truth, detections, image_ids, findings)
    labels = _join_classes(truth, detections, classes, class_agnostic, findings)
    return Joined(*_in_one_unit(truth, detections, images), images, labels, tuple(findings))
