"""Non-maximum suppression in one pass on the GPU, in memory that is linear in the boxes.

Each program owns a tile of the boxes by falling score. It tests them against the list of kept
boxes as that grows, and when all earlier tiles are done, settles its own and appends them.
"""

import functools
from typing import NamedTuple

import torch
import triton.language as tl

from ioukit._backends.cuda.emit import formula
from ioukit._backends.cuda.launching import (
    Launcher,
    kernel,
    load_rows,
    scalar,
    store_rows,
    type_name,
)
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED


class _Tile(NamedTuple):
    """One program tests its `boxes` against `chunk` others at a time, which is at most 32."""

    boxes: int
    chunk: int
    warps: int


_TILE, _ROTATED_TILE = _Tile(128, 32, 16), _Tile(32, 8, 8)
_RANKED_BY_COUNTING = 8192  # Up to here, one quadratic kernel is quicker than torch.sort.
_RANK_ROWS = 16
_RANK_WIDTH = 256
# Tickets and, in a cache line of its own, the progress: tiles done << 32 | invalid << 31 | kept.
_STATE = 32


@kernel
def _rank(
    scores: tl.tensor,
    work: tl.tensor,
    count: tl.int64,
    STATE: tl.constexpr,
    ROWS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Clears the state and writes the order, with NaN first, as torch.sort has it."""
    if tl.program_id(0) == 0:
        tl.store(work + tl.arange(0, STATE), 0)
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    own = tl.load(scores + i, i < count, 0.0)
    own = tl.where(own == own, own, float("inf"))
    ahead, start = tl.zeros((ROWS, WIDE), tl.int32), 0
    while start < count:
        j = start + tl.arange(0, WIDE)[None, :]
        other = tl.load(scores + j, j < count, float("-inf"))
        other = tl.where(other == other, other, float("inf"))
        ahead += ((other > own) | ((other == own) & (j < i))).to(tl.int32)
        start += WIDE
    tl.store(work + STATE + tl.sum(ahead, 1)[:, None], i, i < count)


@kernel
def _suppress(
    boxes: tl.tensor,
    scores: tl.tensor,
    groups: tl.tensor,
    work: tl.tensor,
    kept_boxes: tl.tensor,
    keep: tl.tensor,
    count: tl.int64,
    most: tl.int64,
    parameter: tl.float64,
    threshold: tl.float64,
    floor: tl.float64,
    FIRST: tl.constexpr,
    SECOND: tl.constexpr,
    EXCEEDS: tl.constexpr,
    COLUMNS: tl.constexpr,
    GROUPED: tl.constexpr,
    STATE: tl.constexpr,
    TILE: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    """`work` holds the state, the order and the kept boxes' groups."""
    # A ticket, unlike a program id, ensures that every earlier tile is already running.
    tile, order, numbers = (
        tl.atomic_add(work, 1),
        work + STATE,
        (scalar(parameter, boxes), scalar(threshold, boxes)),
    )
    lane, chunk = tl.arange(0, TILE)[None, :], tl.arange(0, CHUNK)[:, None]
    present = tile * TILE + lane < count
    rows = tl.load(order + tile * TILE + lane, present, 0)
    box, score = load_rows(boxes, rows, present, COLUMNS), tl.load(scores + rows, present, 0.0)
    group = tl.load(groups + rows, present, 0) if GROUPED else 0
    first, flags = FIRST(box)
    invalid = tl.max((flags[0] | (score != score)).to(tl.int32)).to(tl.int64) << 31

    # Bit r of rivals[w, k] says that box w * CHUNK + r of this tile, if kept, drops box k.
    word = tl.arange(0, TILE // CHUNK)[:, None]
    rivals = tl.zeros((TILE // CHUNK, TILE), tl.int32)
    for w in range(TILE // CHUNK):
        at = tile * TILE + w * CHUNK + chunk
        their_rows = tl.load(order + at, at < count, 0)
        drops = EXCEEDS(
            first, SECOND(load_rows(boxes, their_rows, at < count, COLUMNS))[0], numbers
        )[0][0]
        drops &= w * CHUNK + chunk < lane
        if GROUPED:
            drops &= tl.load(groups + their_rows) == group
        rivals = tl.where(word == w, tl.sum(drops.to(tl.int32) << chunk, 0)[None, :], rivals)

    dropped = tl.zeros((CHUNK, TILE), tl.int1)
    seen, done = tile * 0, tile * 0
    while done < tile:
        state = tl.atomic_add(work + STATE // 2, 0, sem="acquire")
        done, kept = state >> 32, state & 0x7FFFFFFF
        invalid |= (state >> 31 & 1) << 31
        seen = tl.where(kept >= most, kept, seen)
        # Ahead of its turn, a program waits for whole chunks.
        while (seen + CHUNK <= kept) | ((seen < kept) & (done == tile)):
            at = seen + chunk
            # Other programs write these meanwhile, which the nearest cache would miss.
            others = load_rows(kept_boxes, at, at < kept, COLUMNS, ".cg")
            drops = EXCEEDS(first, SECOND(others)[0], numbers)[0][0]
            if GROUPED:
                drops &= tl.load(order + count + at, at < kept, 0, cache_modifier=".cg") == group
            dropped |= drops & (at < kept)
            seen = tl.minimum(seen + CHUNK, kept)

    # The greedy choice is the one fixed point, and each round gets at least one more box right.
    alive = present & (score >= scalar(floor, scores)) | present & (score != score)
    alive &= (tl.max(dropped.to(tl.int32), 0)[None, :] == 0) & (seen < most)
    stands, changed = alive, 1
    while changed > 0:
        bits = tl.sum(tl.where(stands & (lane // CHUNK == word), 1 << (lane % CHUNK), 0), 1)[
            :, None
        ]
        again = alive & (tl.max(((rivals & bits) != 0).to(tl.int32), 0)[None, :] == 0)
        stands, changed = again, tl.max((again != stands).to(tl.int32))
    place = seen + tl.cumsum(stands.to(tl.int32), 1) - 1
    store_rows(kept_boxes, place, stands, box, COLUMNS)
    tl.store(keep + place, rows, stands)
    if GROUPED:
        tl.store(order + count + place, group, stands)
    total = seen + tl.sum(stands.to(tl.int32))
    tl.debug_barrier()
    tl.atomic_xchg(work + STATE // 2, (tile + 1) << 32 | invalid | total, sem="release")


@functools.cache
def _launchers(
    variant: jobs.Variant, dtype: str, score_type: torch.dtype, grouped: bool, tile: _Tile
) -> tuple[Launcher, Launcher]:
    first, second, pair = (
        formula(program, dtype) for program in jobs.staged(variant, exceeding=True)
    )
    return Launcher(_rank, STATE=_STATE, ROWS=_RANK_ROWS, WIDE=_RANK_WIDTH), Launcher(
        _suppress,
        tile.warps,
        FIRST=first,
        SECOND=second,
        EXCEEDS=pair,
        COLUMNS=FORMATS[variant.fmt].columns,
        GROUPED=grouped,
        STATE=_STATE,
        TILE=tile.boxes,
        CHUNK=tile.chunk,
    )


def nms(
    job: jobs.Job,
    boxes: torch.Tensor,
    scores: torch.Tensor,
    groups: torch.Tensor | None,
    threshold: float,
    floor: float,
    most: int,
) -> tuple[torch.Tensor, bool]:
    """The rows kept, and whether a box or score was invalid. `groups` are int64."""
    count, grouped = boxes.shape[0], groups is not None
    tile = _ROTATED_TILE if job.variant.fmt in ROTATED else _TILE
    rank, suppress = _launchers(job.variant, type_name(boxes), scores.dtype, grouped, tile)
    work = boxes.new_empty(_STATE + 2 * count, dtype=torch.int64)
    if count <= _RANKED_BY_COUNTING:
        rank(-(-count // _RANK_ROWS), (scores, work), count)
    else:
        work[:_STATE] = 0
        work[_STATE : _STATE + count] = scores.add(0.0).argsort(
            descending=True, stable=True
        )  # -0 ties with 0.
    keep = work.new_empty(count)
    arrays = boxes, scores, work if groups is None else groups, work, torch.empty_like(boxes), keep
    suppress(-(-count // tile.boxes), arrays, count, most, job.parameter, threshold, floor)
    state = work[_STATE // 2].item()
    return keep[: min(state & 0x7FFFFFFF, most)], bool(state >> 31 & 1)
