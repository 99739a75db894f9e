"""Reads a long COCO results list piece by piece, on several cores and in little memory.

The file is cut at commas between `}` and `{`. Such a comma may lie in a string or a nested list,
but then the piece that it ends is not valid JSON, so a wrong cut can never give wrong records.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from ioukit._backends.threads import get_num_threads
from ioukit._data.formats import json_pieces

Array = Any
_log = logging.getLogger("ioukit")
_BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")
_PIECE_BYTES = 1 << 19
_MOST_PIECES = 2000  # Their numbers must fit a pipe's buffer, which is 4,096 bytes on Windows.
_BYTES_PER_HELPER = 10 << 20
_MOST_HELPERS = 7
_PACKED_BYTES = 97
"""The size of one record in `json_pieces.packed`. The offsets of its fields are in `_columns`."""


def _cuts(file: BinaryIO, size: int) -> list[int] | None:
    head = file.read(4096)
    file.seek(tail_start := max(size - 4096, 0))
    tail = file.read().rstrip(b" \t\r\n")
    opening = re.match(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*\[", head)
    if not opening or not tail.endswith(b"]"):
        return None
    cuts, step = [opening.end() - 1], max(_PIECE_BYTES, size // _MOST_PIECES + 1)
    for offset in range(step, size, step):
        file.seek(offset)
        if gap := _BETWEEN_RECORDS.search(file.read(min(step, 8192))):
            cuts.append(offset + gap.start(1))
    return [*cuts, tail_start + len(tail) - 1]


def _columns(packed: bytes) -> list[Array] | None:
    """Image ids, class ids, boxes and scores; or None if an id is no float's exact whole number."""
    count, start = divmod(len(packed), _PACKED_BYTES)
    if not count:
        return None
    ids = np.ndarray((2, count), ">f8", packed, start + 11, (21, _PACKED_BYTES)).astype(
        np.float64, "C"
    )
    boxes = np.ndarray((count, 4), ">f8", packed, start + 47, (_PACKED_BYTES, 9))
    scores = np.ndarray(count, ">f8", packed, start + 89, _PACKED_BYTES)
    if abs(ids).max() >= 2**53 or ((whole := ids.astype(np.int64)) != ids).any():
        return None
    return [*whole, boxes, scores]


def _start_helpers(
    stack: contextlib.ExitStack, path: Path, cuts: list[int], queue: int
) -> tuple[list[Any], Path | None]:
    """The helper processes and the folder that they deliver to. Reading works without them."""
    wanted = min(get_num_threads() - 1, cuts[-1] // _BYTES_PER_HELPER, _MOST_HELPERS)
    embedded = getattr(sys, "frozen", False) or not Path(
        sys.executable or ""
    ).name.lower().startswith("python")
    helpers, folder = [], None
    if wanted and not embedded:
        with contextlib.suppress(OSError):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ioukit-")))
            # Without `site` a helper starts sooner, but must be told where msgspec is.
            packages = Path(msgspec.__file__).parents[1]
            command = [
                sys.executable,
                "-I",
                "-S",
                json_pieces.__file__,
                *map(str, (packages, path, folder, *cuts)),
            ]
            for _ in range(wanted):
                helpers.append(
                    stack.enter_context(
                        subprocess.Popen(command, stdin=queue, stderr=subprocess.DEVNULL)
                    )
                )
                stack.callback(helpers[-1].kill)
    return helpers, folder


def _packed_pieces(
    stack: contextlib.ExitStack,
    path: Path,
    file: BinaryIO,
    cuts: list[int],
    meanwhile: Callable[[], object],
) -> Iterator[bytes]:
    """Each piece in order, packed by whichever process got to it first."""
    queue, tickets = os.pipe()
    stack.callback(os.close, queue)
    with open(tickets, "wb") as writer:
        writer.write(np.arange(len(cuts) - 1, dtype="<u2").tobytes())
    helpers, folder = _start_helpers(stack, path, cuts, queue)
    meanwhile()
    own: dict[int, bytes] = {}
    claims = json_pieces.claims(queue)
    for index in range(len(cuts) - 1):
        delivery = folder / str(index) if folder else None
        while index not in own:
            at_work = any(helper.poll() is None for helper in helpers)
            if delivery and delivery.exists():
                own[index] = delivery.read_bytes()
                delivery.unlink()
            elif (claimed := next(claims, None if at_work else index)) is not None:
                own[claimed] = json_pieces.packed(json_pieces.read_piece(file, cuts, claimed))
            else:
                time.sleep(0.0002)
        yield own.pop(index)


def read_columns(
    path: Path, decode: Callable[[bytearray], list[Array] | None], meanwhile: Callable[[], object]
) -> list[Array] | None:
    """Image ids, class ids, boxes and scores; or None if the file must be read as a whole.

    `decode` handles pieces with other ids than plain numbers, and gives None for invalid ones.
    `meanwhile` is called once the helpers are at work.
    """
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(path.open("rb", buffering=0))
        cuts = _cuts(file, path.stat().st_size)
        if cuts is None:
            return None
        columns, count = (
            [np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 4)), np.empty(0)],
            0,
        )
        for index, packed in enumerate(_packed_pieces(stack, path, file, cuts, meanwhile)):
            part = _columns(packed) or decode(json_pieces.read_piece(file, cuts, index))
            if part is None or (not len(part[0]) and len(cuts) > 2):
                return None
            start, count, share = count, count + len(part[0]), cuts[index + 1] / cuts[-1]
            for k, (column, values) in enumerate(zip(columns, part, strict=True)):
                dtype = np.promote_types(column.dtype, values.dtype)
                if count > len(column) or dtype != column.dtype:
                    columns[k] = np.empty((int(1.1 * count / share), *column.shape[1:]), dtype)
                    columns[k][:start] = column[:start]
                columns[k][start:count] = values
            _log.debug("Reading %s: %d%%", path, 100 * share)
        return [column[:count] for column in columns]
