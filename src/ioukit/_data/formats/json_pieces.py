"""Decodes pieces of a COCO results list into fixed-width rows. Also runs as a helper process.

msgspec holds the interpreter lock, so only another process can parse on another core. To start
quickly, this file imports neither NumPy nor the rest of the package.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import BinaryIO

if __name__ == "__main__":
    sys.path.append(sys.argv.pop(1))

import msgspec


class _Box(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    x: float
    y: float
    width: float
    height: float


class _Numbers(msgspec.Struct, gc=False):
    # As floats, even the ids, because MessagePack gives every float the same width.
    image_id: float
    category_id: float
    bbox: _Box
    score: float


_decode = msgspec.json.Decoder(list[_Numbers]).decode
_encode = msgspec.msgpack.Encoder().encode


def read_piece(file: BinaryIO, cuts: Sequence[int], index: int) -> bytearray:
    """The records between two cuts as a JSON list. A cut is a comma or the list's own bracket."""
    piece = bytearray(cuts[index + 1] - cuts[index] + 1)
    file.seek(cuts[index])
    file.readinto(piece)  # type: ignore[attr-defined]
    piece[0], piece[-1] = b"[]"
    return piece


def packed(piece: bytearray) -> bytes:
    """The records as MessagePack, or nothing unless all their fields are numbers."""
    try:
        return _encode(_decode(piece))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return b""


def claims(queue: int) -> Iterator[int]:
    """Piece numbers from a pipe that all the readers share, so that each takes what it can."""
    while ticket := os.read(queue, 2):
        yield int.from_bytes(ticket, "little")


def _help(path: str, folder: str, *cuts: str) -> None:
    """Leaves each packed piece in `folder`, named by its number."""
    offsets, draft = list(map(int, cuts)), os.path.join(folder, f"draft-{os.getpid()}")
    with open(path, "rb", buffering=0) as file:
        for index in claims(sys.stdin.fileno()):
            with open(draft, "wb") as output:
                output.write(packed(read_piece(file, offsets, index)))
            os.rename(draft, os.path.join(folder, str(index)))
    os._exit(0)  # Skips tearing down the interpreter, which the caller would wait for.


if __name__ == "__main__":
    _help(*sys.argv[1:])
