"""JSON into typed records, with errors that say where in the file the trouble is."""

from __future__ import annotations

import codecs
import json
from pathlib import Path
from typing import Any

import msgspec

from ioukit._data.problems import DataError


def parse(path: Path, content: bytes, or_lines: bool = False) -> Any:
    """Plain Python values. Unlike msgspec, this accepts the NaN that Python programs write."""
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        if or_lines and error.msg == "Extra data":
            lines = enumerate(error.doc.split("\n"), 1)
            return [
                parse(Path(f"{path}, line {number},"), line.encode(errors="replace"))
                for number, line in lines
                if line.strip()
            ]
        cut_off = (
            error.pos >= len(error.doc.rstrip())
            or error.msg.startswith("Unterminated")
            or (error.doc.rstrip()[-1:] not in "]}" and error.pos > 0)
        )
        cause = "it ends early, so it was probably cut off" if cut_off else error.msg.lower()
        place = f"line {error.lineno}, column {error.colno}"
        raise DataError(f"{path} is not valid JSON: {cause} ({place})") from None
    except RecursionError:
        raise DataError(f"{path} nests its JSON too deeply to be annotations") from None
    except ValueError as error:
        raise DataError(f"{path} is not valid JSON text: {error}") from None


def convert(path: Path, content: Any, kind: Any, what: str) -> Any:
    """Parsed JSON as `kind`. Numbers may be written as text."""
    try:
        return msgspec.convert(content, kind, strict=False)
    except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
        raise DataError(f"{path} is not valid {what}: {error}") from None


def quickly(content: bytes | bytearray, kind: Any) -> Any | None:
    """The content as `kind`, or None if it takes `parse` and `convert` to read or to explain."""
    try:
        return msgspec.json.decode(
            content.removeprefix(codecs.BOM_UTF8) if content[:1] == b"\xef" else content,
            type=kind,
            strict=False,
        )
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def quick_lines(content: bytes, kind: Any) -> list[Any] | None:
    """Like `quickly`, for JSON Lines."""
    try:
        return msgspec.json.Decoder(kind, strict=False).decode_lines(
            content.removeprefix(codecs.BOM_UTF8)
        )
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
