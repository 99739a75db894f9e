"""The formulas as ordinary torch operations, which every device, transform and exporter handles."""

from __future__ import annotations

from typing import Any

import torch

from ioukit._backends import eager
from ioukit._formulas import jobs
from ioukit._formulas.jobs import Job
from ioukit._formulas.program import Program

Array = Any
TORCH = eager.Library(
    torch,
    lambda value, like: torch.full((), value, dtype=like.dtype, device=like.device),
    lambda x: x.detach(),
)


@torch.compiler.assume_constant_result
def _as_tuples(kind: str, *choices: Any) -> Any:
    """Programs from `jobs`, recorded outside any graph that torch.compile is building."""
    programs: Any
    if kind == "conversion":
        programs = [jobs.conversion(*choices)]
    else:
        variant = jobs.Variant(*choices[:5])
        programs = jobs.staged(variant) if kind == "staged" else [jobs.paired(variant, choices[5:])]
    return tuple((sizes, tuple(map(tuple, steps)), outputs) for sizes, steps, outputs in programs)


def _recorded(kind: str, *choices: Any) -> Any:
    programs = [Program(*fields) for fields in _as_tuples(kind, *choices)]
    return jobs.Staged(*programs) if kind == "staged" else programs[0]


def loss(
    job: Job, a: Array, b: Array, weight: Array, divisor: Array, with_gradient: bool
) -> tuple[Array, Array]:
    program = _recorded("paired", *job.variant, with_gradient, False, False)
    return eager.reduced(TORCH, program, job, a, b, weight, divisor)


def gradients(job: Job, a: Array, b: Array, weight: Array, wanted: jobs.Wanted) -> list[Array]:
    """Each row's gradients, themselves differentiable."""
    program = _recorded("paired", *job.variant, *wanted)
    return eager.paired(TORCH, program, a, b, weight, (job.parameter, job.gamma, 1.0))[1:]


def matrix(job: Job, a: Array, b: Array) -> Array:
    return eager.matrix(TORCH, _recorded("staged", *job.variant), job, a, b)


def convert(boxes: Array, from_fmt: str, to_fmt: str) -> Array:
    return eager.convert(TORCH, _recorded("conversion", from_fmt, to_fmt), boxes)


def divided(total: Array, divisor: Array) -> Array:
    return eager.divided(TORCH, total, divisor)
