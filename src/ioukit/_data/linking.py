"""Finds, for each image or class in one catalog, the same one in another."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, Key, loose, positions, unique_positions
from ioukit._data.problems import Finding, some

Array = Any
IMAGE_SUFFIX = re.compile(
    r"\.(avif|bmp|dcm|dng|gif|hei[cf]|jfif|jp2|jpe?g|mpo|p[fgp]m|png|tiff?|webp)$", re.I
)


def _composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def _image_path(name: str) -> str:
    return IMAGE_SUFFIX.sub("", _composed(name).replace("\\", "/"))


def _image_stem(name: str) -> str:
    return _image_path(name).rpartition("/")[2]


def _plain_class(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", _composed(name).strip().casefold())


Spellings = Sequence[Callable[[str], Key]]
IMAGE_SPELLINGS: Spellings = (str, _image_path, _image_stem, lambda name: loose(_image_stem(name)))
CLASS_SPELLINGS: Spellings = (str, _plain_class)


def by_name(
    names: Sequence[Key | None], among: Sequence[Key | None], spellings: Spellings
) -> Array:
    """Where each name is, or -1, by the strictest spelling that singles out one entry a side."""
    found = [-1] * len(names)
    for spell in spellings:
        if -1 not in found:
            break
        theirs = unique_positions(None if name is None else spell(str(name)) for name in among)
        ours = unique_positions(None if name is None else spell(str(name)) for name in names)
        taken = {*found, -1}
        for spelled, index in ours.items():
            if index >= 0 and found[index] < 0 and theirs.get(spelled, -1) not in taken:
                found[index] = theirs[spelled]
    return np.array(found, np.int32)


def first_found(links: Array, otherwise: Array) -> Array:
    return np.asarray(np.where(links >= 0, links, otherwise), np.int32)


def _most_complete(*ways: Callable[[], Array]) -> Array:
    """The first of the ways that links the most."""
    best = ways[0]()
    for way in ways[1:]:
        if (best < 0).any() and ((links := way()) >= 0).sum() > (best >= 0).sum():
            best = links
    return best


def _by_names(
    found: Catalog, truth: Catalog, spellings: Spellings, noun: str, findings: list[Finding]
) -> Array:
    """Where both sides have ids and names, the names win."""
    assert found.names is not None
    assert truth.names is not None
    by_id = positions(found.ids, truth.ids)
    agree = [
        name is None or (at >= 0 and truth.names[at] == name)
        for at, name in zip(by_id.tolist(), found.names, strict=True)
    ]
    if all(agree):
        return by_id
    links: Array = np.where(agree, by_id, by_name(found.names, truth.names, spellings))
    moved = np.flatnonzero((links >= 0) & (links != by_id)).tolist()
    if moved and isinstance(truth.ids[0], int) and isinstance(found.ids[0], int):
        examples = some([found.names[index] for index in moved])
        message = (
            f"The two sides give different ids to the same {noun} ({examples}). They were joined "
            "by name."
        )
        findings.append(Finding(f"{noun}_id_conflict", message))
    return links


def link_images(found: Catalog, truth: Catalog, findings: list[Finding]) -> Array:
    """For each image in `found`, its index in `truth`, or -1."""

    def named(among: Sequence[Key | None]) -> Callable[[], Array]:
        return lambda: by_name(found.shown(), among, IMAGE_SPELLINGS)

    def by_id() -> Array:
        return positions(found.ids, truth.ids)

    if not found.names:  # Its ids may be the other side's file names.
        padded = any(
            isinstance(key, str) and key.startswith("0") and key != "0" for key in found.ids
        )
        ways = (
            [named(truth.shown()), by_id]
            if padded and truth.ids and isinstance(truth.ids[0], int)
            else [by_id, named(truth.shown())]
        )
        return _most_complete(*ways, named(truth.ids))
    if truth.ids and isinstance(truth.ids[0], str):  # Named after label files, which stay current.
        return _most_complete(named(truth.ids), named(truth.shown()))
    if not truth.names:
        return _most_complete(by_id, named(truth.ids))
    if found.names == found.ids:  # Files may be named after the images or after their ids.
        return _most_complete(named(truth.names), by_id)
    return _by_names(found, truth, IMAGE_SPELLINGS, "image", findings)


def link_classes(found: Catalog, truth: Catalog, findings: list[Finding]) -> Array:
    """For each class in `found`, its index in `truth`, or -1."""
    if found.names and truth.names:
        return _by_names(found, truth, CLASS_SPELLINGS, "class", findings)
    by_id = positions(found.ids, truth.ids)
    if (by_id >= 0).all():
        return by_id
    # Two spellings of one name in the detections are one class.
    among = unique_positions(_plain_class(str(name)) for name in truth.shown())
    exact = by_name(found.shown(), truth.shown(), (str,))
    named = [
        among.get(_plain_class(name), -1) if isinstance(name, str) else -1 for name in found.shown()
    ]
    return first_found(by_id, first_found(exact, named))


def alike(names: Sequence[Key]) -> list[Key]:
    """The class names that differ from another in letter case or separators alone."""
    places = unique_positions(_plain_class(str(name)) for name in names)
    return [name for name in names if places[_plain_class(str(name))] < 0]
