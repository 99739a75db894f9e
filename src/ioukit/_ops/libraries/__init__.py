"""One adapter for each array library: its types, its devices and its choice of back end."""

from __future__ import annotations

import sys
from typing import Any, Protocol

import numpy as np

from ioukit._formulas.boxes import ROTATED
from ioukit._formulas.jobs import Job
from ioukit._ops.libraries import on_numpy
from ioukit._ops.libraries.widened import Widened

Array = Any


class Library(Protocol):
    """What an adapter module provides. Shapes are already checked and equal where they must be."""

    @property
    def xp(self) -> Any: ...

    def floats(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Both as arrays of the type that the work is done in."""

    def like(self, values: Array, model: Array) -> Array:
        """`values` in the type and on the device of `model`."""

    def widest(self, array: Array) -> Array:
        """In float64, if the device has it."""

    def to_numpy(self, array: Array) -> Array: ...

    def from_numpy(self, array: Array, *models: Array) -> Array:
        """A host result on the device of the arguments that it was made from."""

    def nms(
        self,
        job: Job,
        boxes: Array,
        scores: Array,
        groups: Array | None,
        threshold: float,
        floor: float,
        max_keep: int | None,
        check: bool,
    ) -> Array | None:
        """The rows kept, if the library has a way of its own and all is in order, else None."""

    def paired(self, job: Job, a: Array, b: Array, check: bool | None) -> Array: ...

    def small_matrix(self, a: Array, b: Array, fmt: str, measure: object) -> Array | None:
        """The matrix if it is small and all is in order, else None. Nothing has been checked.

        For small matrices, the general route takes longer than the arithmetic.
        """

    def matrix(self, job: Job, a: Array, b: Array, check: bool | None) -> Array: ...

    def convert(self, boxes: Array, from_fmt: str, to_fmt: str, check: bool | None) -> Array: ...

    def loss(
        self,
        job: Job,
        pred: Array,
        target: Array,
        weight: Array | None,
        divisor: Array | None,
        with_gradient: bool,
        check: bool | None,
    ) -> tuple[Array, Array | None]:
        """Each row's loss or, given a `divisor`, their sum over it; and its gradient in `pred`."""


def _owner(array: object) -> Library | None:
    """None for lists and numbers, which go with any library."""
    if isinstance(array, np.ndarray):
        return on_numpy
    # A library that the user has not imported cannot have made this array.
    if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
        import ioukit._ops.libraries.on_torch as on_torch  # A third of the time of `from`.

        return on_torch
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array):
        import ioukit._ops.libraries.on_jax as on_jax

        return on_jax
    return None


def library_of(first: object, *others: object) -> Library:
    """The adapter for these arguments, which must not come from different libraries."""
    found = _owner(first)
    for array in others:
        if array is None or type(array) is type(first):
            continue
        owner = _owner(array)
        if found is None:
            found = owner
        elif owner is not None and owner is not found:
            kinds = " and ".join(library.xp.__name__ for library in (found, owner))
            raise TypeError(f"the arrays come from {kinds}: convert them to one library")
    return on_numpy if found is None else found


def arithmetic_for(fmt: str, *arrays: object) -> Library | Widened:
    library = library_of(*arrays)
    return Widened(library) if fmt in ROTATED else library


def to_numpy(array: Array) -> Array:
    """Any library's array, or a list, as a NumPy array on the host."""
    return library_of(array).to_numpy(array)
