"""Options whose text needs parsing."""

from __future__ import annotations

import re
from collections.abc import Iterable

import click

from ioukit._ops.options import Measure


def measure_from(text: str | None) -> Measure | None:
    """`giou`, or with a parameter, `nwd:scale=20` or `nwd(scale=20)`."""
    if text is None:
        return None
    parts = re.fullmatch(r"(\w+)[:(](\w+)=([^)]+)\)?", text)
    try:
        return (
            Measure(parts[1].lower(), **{parts[2]: float(parts[3])})
            if parts
            else Measure(text.lower())
        )
    except (TypeError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="--measure") from None


def targets_from(texts: Iterable[str]) -> dict[str, float]:
    """`AP=0.4`, several of those joined by commas, or a bare number for AP."""
    targets = {}
    for text in (part for given in texts for part in given.split(",")):
        parts = re.fullmatch(r"\s*(?:(\w+)\s*=)?\s*(\d*\.?\d+)\s*", text)
        if not parts or float(parts[2]) > 1:
            message = f"{text!r} must be a metric and a number from 0 to 1, such as AP=0.4"
            raise click.BadParameter(message, param_hint="--fail-under")
        targets[parts[1] or "AP"] = float(parts[2])
    return targets
