"""Rotated boxes are computed in float64 where there is one, and returned in their own type.

In float32, a corner's rounding is a visible share of a thin box's width.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ioukit._formulas.jobs import Job

if TYPE_CHECKING:
    from ioukit._ops.libraries import Library

Array = Any


class Widened:
    """Another adapter, with its arithmetic widened."""

    def __init__(self, inner: Library) -> None:
        self._inner = inner
        self.xp, self.floats, self.like, self.widest = (
            inner.xp,
            inner.floats,
            inner.like,
            inner.widest,
        )

    def paired(self, job: Job, a: Array, b: Array, check: bool | None) -> Array:
        return self._narrowed(self._inner.paired(job, self.widest(a), self.widest(b), check), a)

    def matrix(self, job: Job, a: Array, b: Array, check: bool | None) -> Array:
        return self._narrowed(self._inner.matrix(job, self.widest(a), self.widest(b), check), a)

    def convert(self, boxes: Array, from_fmt: str, to_fmt: str, check: bool | None) -> Array:
        return self._narrowed(
            self._inner.convert(self.widest(boxes), from_fmt, to_fmt, check), boxes
        )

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
        wide = (
            self.widest(pred),
            self.widest(target),
            None if weight is None else self.widest(weight),
        )
        values, grad = self._inner.loss(job, *wide, divisor, with_gradient, check)
        return self._narrowed(values, pred), None if grad is None else self._narrowed(grad, pred)

    def _narrowed(self, values: Array, model: Array) -> Array:
        narrow = self.like(values, model)
        return narrow if narrow.ndim else narrow[()]
