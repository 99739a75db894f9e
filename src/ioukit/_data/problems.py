"""The two ways to tell users about their data: an error, or a finding beside the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


class DataError(ValueError):
    """Data that cannot be evaluated. The message names the file, record, value and fix."""


@dataclass(frozen=True)
class Finding:
    """Something to know about a result. `code` is stable; `message` is for people."""

    code: str
    message: str


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def some(values: Sequence[object], most: int = 3) -> str:
    shown = ", ".join(map(quoted, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun[-1] in 'sx' else 's'}"


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal cannot obey them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
