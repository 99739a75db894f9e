"""The images or the classes that a table's rows refer to."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ioukit._data.problems import DataError, quoted
from ioukit._ops.libraries import to_numpy

Array = Any
Key = int | str


@dataclass(frozen=True)
class Catalog:
    ids: Sequence[Key]
    names: Sequence[str | None] | None = None
    declared: bool = False
    """Whether the source listed them all, as opposed to just using some."""

    def __len__(self) -> int:
        return len(self.ids)

    def shown(self) -> Sequence[Key]:
        """What users know each entry by."""
        if self.names is None:
            return self.ids
        return [name or key for key, name in zip(self.ids, self.names, strict=True)]


class Column(NamedTuple):
    """One image or class for each row, as an int32 index into a catalog."""

    codes: Array
    catalog: Catalog

    def values(self) -> Array:
        return key_array(self.catalog.ids)[self.codes]


def key_array(keys: Sequence[Key]) -> Array:
    small_numbers = all(isinstance(key, int) and abs(key) < 2**63 for key in keys)
    return np.array(keys, np.int64 if small_numbers else object)


def as_key(value: Any, what: str) -> Key:
    """A whole number or a text. 1.0 counts as 1."""
    if type(value) is int or type(value) is str:
        return value
    if hasattr(value, "item"):
        return as_key(value.item(), what)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Real) and value % 1 == 0:
        return int(value)  # type: ignore[call-overload]
    raise DataError(f"{what} must be whole numbers or text, but one is {quoted(value)}")


def as_keys(values: Iterable[Any], what: str) -> list[Key]:
    if isinstance(values, str):
        return [values]
    listed = values.tolist() if hasattr(values, "tolist") else values
    return [as_key(value, what) for value in listed]


def loose(key: Key) -> Key:
    """The same for 1, "1", "001" and "1.0"."""
    if isinstance(key, int):
        return key
    digits = key.strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 100 else key


def _encode_integers(values: Array) -> Column:
    lowest, highest = int(values.min()), int(values.max())
    if lowest < 0 or highest > 8 * len(values):
        runs = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])  # Rows come image by image.
        ids, codes = np.unique(values[runs], return_inverse=True)
        lengths = np.diff(runs, append=len(values))
        return Column(np.repeat(codes.astype(np.int32), lengths), Catalog(ids.tolist()))
    present = np.zeros(highest + 1, bool)
    present[values] = True
    code_of = np.cumsum(present, dtype=np.int32) - 1
    return Column(code_of.take(values), Catalog(np.flatnonzero(present).tolist()))


def encode(values: Any, what: str) -> Column:
    """Any sequence of ids or names as a column."""
    if isinstance(values, Column):
        return values
    if hasattr(values, "dtype"):
        values = to_numpy(values)
        if values.ndim != 1:
            raise ValueError(f"{what} must have one entry a box, not shape {values.shape}")
        if values.dtype.kind == "f" and (abs(values) <= 2**53).all() and (values % 1 == 0).all():
            values = values.astype(np.int64)
        if values.dtype.kind == "i" and len(values):
            return _encode_integers(values)
        values = values.tolist()
    elif len(values) > 64 and set(map(type, values)) == {int}:
        with contextlib.suppress(OverflowError):
            return _encode_integers(np.fromiter(values, np.int64, len(values)))
    try:
        distinct = dict.fromkeys(values)
    except TypeError:
        raise TypeError(f"{what} must be a flat sequence of numbers or text") from None
    code_of: dict[Key, int] = {}
    codes = {raw: code_of.setdefault(as_key(raw, what), len(code_of)) for raw in distinct}
    column = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
    return Column(column, Catalog(list(code_of)))


def positions(keys: Sequence[Key], among: Sequence[Key]) -> Array:
    """Where each key is, or -1. Without an exact match, a unique `loose` one counts."""
    exact = dict(zip(among, range(len(among)), strict=True))
    found = [exact.get(key, -1) for key in keys]
    if -1 in found:
        similar = unique_positions(map(loose, among))
        found = [
            at if at >= 0 else similar.get(loose(key), -1)
            for key, at in zip(keys, found, strict=True)
        ]
    return np.array(found, np.int32)


def unique_positions(keys: Iterable[Key | None]) -> dict[Key | None, int]:
    """Each key's index, or -1 for None and for a key that is there twice."""
    index_of: dict[Key | None, int] = {None: -1}
    for index, key in enumerate(keys):
        index_of[key] = -1 if key in index_of else index
    return index_of


def within(column: Column, catalog: Catalog) -> tuple[Column, list[Key]]:
    """The column recoded into a catalog, which gains the ids that it lacked; and those ids."""
    at = positions(column.catalog.ids, catalog.ids)
    missing = [column.catalog.ids[index] for index in np.flatnonzero(at < 0).tolist()]
    if missing:
        at[at < 0] = np.arange(len(catalog), len(catalog) + len(missing))
        names = catalog.names and [*catalog.names, *[None] * len(missing)]
        catalog = replace(catalog, ids=[*catalog.ids, *missing], names=names)
    return Column(at.take(column.codes), catalog), missing
