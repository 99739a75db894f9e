"""Results as plain text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from ioukit._data.problems import printable


def shown(value: Any) -> str:
    if isinstance(value, float):
        return "n/a" if math.isnan(value) else f"{value:.4f}"
    return printable(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.combining(char) > 0 for char in text)


def text_table(rows: Sequence[Sequence[Any]]) -> str:
    """Columns as wide as their content: the first flush left, the others flush right."""
    cells = [list(map(shown, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip()

    return "\n".join(map(line, cells))


def setting_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(setting_text, value)) or "none"
    return f"{value:.10g}" if isinstance(value, float) else printable(str(value))


def metric_lines(metrics: Mapping[str, float]) -> str:
    """Precision on two lines, then recall on two."""
    families = [
        {k: v for k, v in metrics.items() if k.startswith(prefix)} for prefix in ("AP", "AR")
    ]
    return "\n\n".join(text_table([list(family), list(family.values())]) for family in families)
