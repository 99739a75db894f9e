"""The kernel that scores every box of one set against every box of another."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Kernel,
    Longs,
    Out,
    Reals2,
    compile_kernel,
    helper,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import (
    aligned,
    count_ones,
    lane_count,
    load_block,
    load_lane,
    load_rows,
    store_block,
    store_lane,
    store_rows,
)
from ioukit._backends.cpu.sharing import CLAIMED, FINISHED, FLAGGED, fetch_add, spin_until, together
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED

Array = Any
_SERIAL_BLOCKS = 40_000
"""Up to this many registers of pairs, waking a second thread costs more than it saves."""
ALONE = np.zeros(0, np.int64)
"""The tally of a call that no other thread takes part in."""
_PAIRS_PER_CLAIM = 16_384
_MOST_PAIRS_PER_CALL = 1 << 27  # Lets Ctrl-C through.
_TILE = 2048  # Columns whose terms are kept at a time.
_FIRST = _SECOND = _PAIR = _MAY_MEET = _APART = SUPPLIED
_SHORTCUT = _LANES = _COLUMNS = _FIRST_TERMS = _SECOND_TERMS = SUPPLIED


@helper
def _catch_up(
    pair: Any,
    firsts: Array,
    first_terms: int,
    seconds: Array,
    second_terms: int,
    lanes: int,
    parameter: float,
    put_off: Array,
    out: Array,
    top: int,
    left: int,
) -> None:
    """Scores the pairs listed as (row, block, a bit for each of the block's columns)."""
    a, b = np.zeros(lanes * first_terms, out.dtype), np.zeros(lanes * second_terms, out.dtype)
    places, values, held = np.empty((lanes, 2), np.int64), np.empty(lanes, out.dtype), 0
    for k in range(len(put_off)):
        row, bits = put_off[k, 0], put_off[k, 2]
        while bits:
            column = put_off[k, 1] * lanes + count_ones(~bits & (bits - 1))
            store_lane(a, held, load_lane(firsts, row, first_terms))
            store_lane(b, held, load_lane(seconds, column, second_terms))
            places[held] = top + row, left + column
            held, bits = held + 1, bits & (bits - 1)
            if held == lanes or (not bits and k == len(put_off) - 1):
                operands = load_block(a, 0, first_terms), load_block(b, 0, second_terms)
                store_rows(values, 0, lanes, pair(*operands, (parameter,))[0])
                for lane in range(held):
                    out[places[lane, 0], places[lane, 1]] = values[lane]
                held = 0


def _matrix(
    a: Reals2,
    b: Reals2,
    parameter: float,
    rows: int,
    out: Out[Reals2],
    tally: Out[Longs],
    waits: bool,
) -> bool:
    """Each `rows` boxes of `a` meet the next set of boxes in `b`.

    Alone, it returns whether all boxes are valid. Otherwise see `sharing.together`.
    """
    total, width = out.shape
    terms = aligned(np.empty((min(width, _TILE) + 2 * _LANES) * _SECOND_TERMS, out.dtype))
    own_terms = np.empty(_LANES * _FIRST_TERMS, out.dtype)
    # Rotated boxes that few others meet are put off, until their pairs can fill registers.
    put_off = np.empty((min(width, _TILE) + _LANES, 3) if _SHORTCUT else (0, 3), np.int64)
    claim = (_PAIRS_PER_CLAIM // width // _LANES + 1) * _LANES if width <= _TILE else 4 * _LANES
    claim = max(claim // 8 // _LANES, 1) * _LANES if _SHORTCUT else claim
    start, stop, invalid, prepared = 0, 0 if len(tally) else total, 0, -1
    while True:
        if start == stop:
            if not len(tally):
                return invalid == 0
            start = fetch_add(tally, CLAIMED, claim)
            if start >= total:
                return waits and spin_until(tally, total)
            stop = min(start + claim, total)
        batch = start // rows
        end = min(stop, (batch + 1) * rows)
        # A row's last store runs on into the next row, which is cheaper than a partial store.
        # Taking tiles from right to left makes sure that what it spoils is written afterwards.
        left = (width - 1) // _TILE * _TILE
        while left >= 0:
            count = min(width - left, _TILE)
            blocks = (count + _LANES - 1) // _LANES
            for block in range(blocks if prepared != batch * width + left else 0):
                done = block * _LANES
                second, flags = _SECOND(
                    load_rows(b, batch * width + left + done, count - done, _COLUMNS)
                )
                store_block(terms, block, second)
                invalid |= flags[0]
            prepared = batch * width + left
            for top in range(start, end, _LANES):
                own, flags = _FIRST(load_rows(a, top, end - top, _COLUMNS))
                store_block(own_terms, 0, own)
                invalid |= flags[0]
                waiting = 0
                for lane in range(min(_LANES, end - top)):
                    first, at = (
                        load_lane(own_terms, lane, _FIRST_TERMS),
                        (top + lane) * width + left,
                    )
                    for block in range(blocks):
                        operands = first, load_block(terms, block, _SECOND_TERMS), (parameter,)
                        if _SHORTCUT:
                            meeting = _MAY_MEET(*operands)[0][0]
                            if meeting and 2 * count_ones(meeting) > _LANES:
                                value = _PAIR(*operands)[0]
                            else:
                                value = _APART(*operands)[0]
                                if meeting:
                                    meeting &= (1 << min(count - block * _LANES, _LANES)) - 1
                                    put_off[waiting] = lane, block, meeting
                                    waiting += meeting != 0
                        else:
                            value = _PAIR(*operands)[0]
                        store_rows(out, at, stop * width - at, value)
                        at += _LANES
                if _SHORTCUT and waiting:
                    _catch_up(
                        _PAIR,
                        own_terms,
                        _FIRST_TERMS,
                        terms,
                        _SECOND_TERMS,
                        _LANES,
                        parameter,
                        put_off[:waiting],
                        out,
                        top,
                        left,
                    )
            left -= _TILE
        if len(tally):
            fetch_add(tally, FLAGGED, invalid != 0)
            fetch_add(tally, FINISHED, end - start)
        start = end


@functools.cache
def matrix_kernel(variant: jobs.Variant, real: Any) -> Kernel:
    dtype, shortcut = real.name, variant.fmt in ROTATED
    programs = jobs.staged_with_shortcut(variant) if shortcut else jobs.staged(variant)
    stages = [formula(program, dtype) for program in programs]
    return compile_kernel(
        _matrix,
        dtype,
        variant,
        _FIRST=stages[0],
        _SECOND=stages[1],
        _PAIR=stages[2],
        _SHORTCUT=shortcut,
        _MAY_MEET=stages[-2] if shortcut else stages[2],
        _APART=stages[-1],
        _LANES=lane_count(dtype),
        _COLUMNS=FORMATS[variant.fmt].columns,
        _FIRST_TERMS=programs[2].input_sizes[0],
        _SECOND_TERMS=programs[2].input_sizes[1],
    )


def matrix(job: jobs.Job, a: Array, b: Array) -> tuple[Array, bool]:
    """The (..., N, M) values of contiguous arrays, and whether any box may be invalid."""
    rows, width = a.shape[-2], b.shape[-2]
    out = np.empty((*a.shape[:-1], width), a.dtype)
    if not out.size:
        return out, True
    compiled = matrix_kernel(job.variant, a.dtype)
    if a.ndim == 2:
        return out, _fill(compiled, job, a, b, out, rows)
    if out.size > _MOST_PAIRS_PER_CALL:
        batches = np.ndindex(a.shape[:-2])
        return out, sum(_fill(compiled, job, a[k], b[k], out[k], rows) for k in batches) > 0
    a, b = a.reshape(-1, a.shape[-1]), b.reshape(-1, a.shape[-1])
    return out, _fill(compiled, job, a, b, out.reshape(-1, width), rows)


def _fill(compiled: Kernel, job: jobs.Job, a: Array, b: Array, out: Array, rows: int) -> bool:
    work = len(out) * -(-out.shape[1] // lane_count(a.dtype)) * (1 if a.shape[1] == 4 else 4)
    if work <= _SERIAL_BLOCKS:
        return not compiled(a, b, job.parameter, rows, out, ALONE, False)
    if out.size > _MOST_PAIRS_PER_CALL and len(a) > 1:
        halves = slice(len(a) // 2), slice(len(a) // 2, None)
        return sum(_fill(compiled, job, a[half], b, out[half], rows) for half in halves) > 0
    return together(
        functools.partial(compiled, a, b, job.parameter, rows), out, work // _SERIAL_BLOCKS
    )
