"""The options that many functions share: measure, format and thresholds."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ioukit._formulas.boxes import FORMATS, ROTATED
from ioukit._formulas.jobs import Job, Variant
from ioukit._formulas.measures import MEASURES


def choice(name: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"{name}={value!r} is not known: choose from {', '.join(known)}")
    return value


def number(name: str, value: Any, lowest: float = -math.inf, highest: float = math.inf) -> float:
    """`value` as a finite float from `lowest` to `highest`."""
    if type(value) is float and lowest < value < highest:
        return value
    if isinstance(value, str | bytes) or not (
        isinstance(value, float | int) or hasattr(value, "__float__")
    ):
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not (lowest <= result <= highest and -math.inf < result < math.inf):
        span = f"from {lowest:g} up" if highest == math.inf else f"from {lowest:g} to {highest:g}"
        raise ValueError(
            f"{name} must be a finite number{'' if lowest == -math.inf else ' ' + span}, not "
            f"{value!r}"
        )
    return result


def whole(name: str, value: Any, lowest: int) -> int:
    result = number(name, value, lowest)
    if result % 1:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return int(result)


def positive(name: str, value: Any) -> float:
    result = number(name, value)
    if result <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return result


@dataclass(frozen=True, init=False, repr=False)
class Measure:
    """A measure with its parameter set. Any `measure=` takes one in place of a name.

    >>> Measure("giou")
    Measure('giou')
    """

    name: str
    parameter: float

    def __init__(self, name: str, **parameters: float) -> None:
        own = MEASURES[choice("measure", name, MEASURES)].parameter
        value = positive(own[0], parameters.pop(own[0], own[1])) if own else 0.0
        if parameters:
            takes = f"only {own[0]}" if own else "no parameters"
            raise TypeError(f"the measure {name!r} takes {takes}, but got {', '.join(parameters)}")
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "parameter", value)

    def __repr__(self) -> str:
        own = MEASURES[self.name].parameter
        return f"Measure({self.name!r}{f', {own[0]}={self.parameter}' if own else ''})"

    def __str__(self) -> str:
        own = MEASURES[self.name].parameter
        return f"{self.name}({own[0]}={self.parameter})" if own else self.name


def box_format(fmt: str, name: str = "fmt", *, paired: bool = False) -> str:
    if fmt == "xywhr":
        raise ValueError(
            f"{name}='xywhr' is ambiguous, as libraries disagree on its unit and direction: use "
            "cxcywh_rad_cw (Ultralytics, mmcv), cxcywh_deg_cw (OpenCV), "
            "cxcywh_deg_ccw (torchvision's cxcywhr, detectron2) or cxcywh_rad_ccw"
        )
    if FORMATS[choice(name, fmt, FORMATS)].numbers is None and not paired:
        raise ValueError(
            f"{name}={fmt!r} holds distances from a point that two boxes share, so it works in "
            "iou_paired, is_hit and the losses only. For xyxy, use [x - l, y - t, x + r, y + b]"
        )
    return fmt


# Looking a job up is several microseconds quicker than making it. torch.compile warns of caches.
_PLAIN_JOBS = {
    (name, fmt, form, weighted): Job(
        Variant(name, fmt, form, False, weighted), Measure(name).parameter
    )
    for name in MEASURES
    for fmt in FORMATS
    if MEASURES[name].rotated or fmt not in ROTATED
    for form, weighted in (("measure", False), ("linear", False), ("linear", True))
}


def loss_job(
    measure: str | Measure, fmt: str, form: str, focal_gamma: float, weighted: bool
) -> Job:
    if (
        type(measure) is str
        and form == "linear"
        and not focal_gamma
        and (measure, fmt, form, weighted) in _PLAIN_JOBS
    ):
        return _PLAIN_JOBS[measure, fmt, form, weighted]
    plain = job_for(measure, fmt, paired=True)
    form = choice("form", form, ("linear", "log"))
    gamma = number("focal_gamma", focal_gamma, 0) if focal_gamma else 0.0
    return Job(
        Variant(plain.variant.measure, fmt, form, gamma > 0, weighted), plain.parameter, gamma
    )


def check_defined(measure: str, fmt: str) -> None:
    if fmt in ROTATED and not MEASURES[measure].rotated:
        available = ", ".join(name for name, known in MEASURES.items() if known.rotated)
        raise ValueError(
            f"the measure {measure!r} is not defined for rotated boxes ({fmt}): choose from "
            f"{available}"
        )


def job_for(measure: str | Measure, fmt: str, *, paired: bool = False) -> Job:
    if isinstance(measure, Measure):
        return job_for(measure.name, fmt, paired=paired)._replace(parameter=measure.parameter)
    if fmt != "xyxy" or type(measure) is not str or measure not in MEASURES:
        choice("measure", measure, MEASURES)
        check_defined(measure, box_format(fmt, paired=paired))
    return _PLAIN_JOBS[measure, fmt, "measure", False]


def threshold_for(measure: str, value: Any, name: str = "iou_threshold") -> float:
    """A threshold must lie in its measure's range: 50 for 0.5 would quietly match nothing."""
    return number(name, value, MEASURES[measure].lowest, 1)
