"""Joins linked boxes into objects, of which each window sees at most one box."""

from __future__ import annotations

from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import Longs, Out, kernel

Array = Any


@kernel
def _link(
    first: Longs,
    second: Longs,
    tile: Longs,
    leader: Out[Longs],
    following: Out[Longs],
    stamps: Out[Longs],
) -> None:
    """An object's boxes form a ring through `following`."""
    for link in range(len(first)):
        low, high = (
            min(leader[first[link]], leader[second[link]]),
            max(leader[first[link]], leader[second[link]]),
        )
        if low == high:
            continue
        clash = False
        for start in (low, high):
            box = start
            while True:
                clash |= stamps[tile[box]] == link
                stamps[tile[box]], box = link, following[box]
                if box == start:
                    break
        if not clash:
            box = high
            while leader[box] == high:
                leader[box], box = low, following[box]
            following[low], following[high] = following[high], following[low]


def leaders(first: Array, second: Array, tile: Array) -> Array:
    """Each box's lowest fellow, taking the links in order and skipping those that would clash."""
    leader = np.arange(len(tile), dtype=np.int64)
    _link(first, second, tile, leader, leader.copy(), np.full(tile.max() + 1, -1, np.int64))
    return leader
