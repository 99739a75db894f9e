"""How far apart two boxes can be while a measure stays at or above a value.

Each box gets a rectangle around its centre such that the rectangles of any passing pair touch.
That is all the spatial index needs to know of a measure. Below, w and W are the two widths and
d is the distance between the centres along that axis.
"""

from __future__ import annotations

import math
from typing import NamedTuple


class Reach(NamedTuple):
    """The rectangle extends by the largest of these three from the centre, along each axis."""

    per_size: float = 0.0
    per_diagonal: float = 0.0
    fixed: float = 0.0
    flat: float = 0.0
    """Takes the place of `fixed` for a box with no area, if it is larger."""


EVERYWHERE = Reach(fixed=math.inf)
TOUCHING = Reach(per_size=0.5)


def anywhere(least: float, parameter: float) -> Reach:
    """Right for any measure, at the price of testing every pair."""
    return EVERYWHERE


def of_intersection(least: float, parameter: float) -> Reach:
    return TOUCHING if least > 0 else EVERYWHERE


def of_iou(least: float, parameter: float) -> Reach:
    """The overlap along an axis, at most (w + W) / 2 - d, is at least IoU * max(w, W)."""
    return Reach(per_size=(1 - least) / 2) if least > 0 else EVERYWHERE


def of_giou(least: float, parameter: float) -> Reach:
    """Apart, 1 + GIoU is at most (w + W) / (d + (w + W) / 2). Flat boxes in line score 0."""
    if least > 0:
        return of_iou(least, parameter)
    return Reach(per_size=1 / (1 + least) - 0.5, flat=math.inf) if least > -1 else EVERYWHERE


def _within_share(share: float) -> Reach:
    """The centres lie within `share` of the enclosing diagonal, itself at most d plus both own."""
    return Reach(0.5, share / (1 - share)) if share < 1 else EVERYWHERE


def of_diou(least: float, parameter: float) -> Reach:
    """Also right for CIoU and EIoU, which never exceed DIoU."""
    return of_iou(least, parameter) if least > 0 else _within_share(math.sqrt(-least))


def of_siou(least: float, parameter: float) -> Reach:
    """Apart, -2 * SIoU is at least 1 - exp(-(d / enclosing width)²)."""
    if least > 0:
        return of_iou(least, parameter)
    return _within_share(math.sqrt(-math.log1p(2 * least))) if least > -0.5 else EVERYWHERE


def of_nwd(least: float, scale: float) -> Reach:
    return Reach(fixed=-scale * math.log(least) / 2) if least > 0 else EVERYWHERE


def of_probiou(least: float, parameter: float) -> Reach:
    """1 - (1 - ProbIoU)² is at most exp(-3 d² / (w² + W²))."""
    return Reach(math.sqrt(-math.log(least * (2 - least)) / 3)) if least > 0 else EVERYWHERE


def _of_any_shape(reach: Reach) -> Reach:
    """A shape's centre may be anywhere in its upright box, and its variance three times a box's."""
    return reach._replace(per_diagonal=0.5 + 2 * max(reach.per_size, reach.per_diagonal))


def of_rotated_diou(least: float, parameter: float) -> Reach:
    return TOUCHING if least > 0 else _of_any_shape(of_diou(least, parameter))


def of_rotated_probiou(least: float, parameter: float) -> Reach:
    return _of_any_shape(of_probiou(least, parameter))
