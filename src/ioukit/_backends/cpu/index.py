"""The spatial index: a tree of rectangles whose nodes are as wide as a vector register.

Boxes are sorted into vertical slabs and along each slab, so the layout follows their ranks and no
outlier can spoil it. A box's place in that order is its *slot*. The group is a third coordinate.
`nodes` holds blocks of shape (6, lanes): the lows and then the highs of x, y and group.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ioukit._backends.cpu.compiler import (
    SUPPLIED,
    Ints,
    Kernel,
    Keys,
    Longs,
    Out,
    Reals,
    Reals2,
    compile_kernel,
    helper,
)
from ioukit._backends.cpu.emit import formula
from ioukit._backends.cpu.lanes import (
    gather_rows,
    lane_count,
    load_block,
    load_row,
    load_rows,
    store_rows,
)
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED
from ioukit._formulas.measures import MEASURES

Array = Any
_FORMULA = _LANES = _COLUMNS = SUPPLIED
TESTS_PER_CALL = 1 << 24
"""After this many, a kernel returns to Python, which lets Ctrl-C through."""


class Index(NamedTuple):
    nodes: Array
    levels: Array
    """The first block of each level, from the root down to the boxes themselves."""
    rows: Array
    """For each slot, the box's row in the input."""
    boxes: Array
    """The boxes by slot."""

    def slots(self) -> Array:
        slots = np.empty_like(self.rows)
        slots[self.rows] = np.arange(len(slots), dtype=slots.dtype)
        return slots


@functools.lru_cache(maxsize=64)
def reach_of(job: jobs.Job, least: float, dtype: Any) -> Array:
    """The arguments of `jobs.bounds`, with room for the measure's own rounding."""
    slackened = 0.999 * least if least > 0 else least - 1e-3
    measure = MEASURES[job.variant.measure]
    rule = measure.rotated if measure.rotated and job.variant.fmt in ROTATED else measure.reach
    reach = rule(slackened, job.parameter)
    info = np.finfo(dtype)
    return np.minimum([*reach, 4 * info.eps], info.max / 4).astype(dtype)


def _bounds(boxes: Reals2, reach: Reals, out: Out[Reals2]) -> None:
    for row in range(0, len(boxes), _LANES):
        box = load_rows(boxes, row, len(boxes) - row, _COLUMNS)
        store_rows(out, row, len(boxes) - row, _FORMULA(box, load_row(reach, 0, 5))[0])


@functools.cache
def _bounds_kernel(fmt: str, dtype: Any) -> Kernel:
    program, name = jobs.bounds(fmt), dtype.name
    return compile_kernel(
        _bounds,
        name,
        fmt,
        _FORMULA=formula(program, name),
        _LANES=lane_count(name),
        _COLUMNS=FORMATS[fmt].columns,
    )


def bounds_of(boxes: Array, fmt: str, reach: Array) -> Array:
    """For each box, the xyxy rectangle that every partner's rectangle touches."""
    out = np.empty((len(boxes), 4), boxes.dtype)
    _bounds_kernel(fmt, boxes.dtype)(boxes, reach, out)
    return out


def _keys(
    bounds: Reals2, groups: Ints, large: float, axis: int, bits: int, run_bits: int, keys: Out[Keys]
) -> None:
    """Keys of (run, centre, row). Along x a run is a group; along y, a slab of the sorted keys.

    Large boxes form runs of their own, or each would widen the nodes of many small ones.
    """
    origin = bounds[len(bounds) // 2, axis] if abs(bounds[len(bounds) // 2, axis]) < 1e30 else 0.0
    run = run_end = slab = slab_end = 0
    for k in range(len(keys)):
        row = k if axis == 0 else np.int64(keys[k]) & ((1 << bits) - 1)
        if axis == 0:
            size = max(bounds[row, 2] - bounds[row, 0], bounds[row, 3] - bounds[row, 1])
            run = 2 * groups[row] + (size > large)
        elif k == slab_end:
            if k == run_end:
                shift = np.uint64(64 - run_bits)
                while run_end < len(keys) and keys[run_end] >> shift == keys[k] >> shift:
                    run_end += 1
                slab = _LANES
                while 2 * slab * slab < (run_end - k) * _LANES:
                    slab *= 2
            run, slab_end = run + (k > 0), min(run_end, (k // slab + 1) * slab)
        centre = np.float32(bounds[row, axis] + bounds[row, axis + 2] - 2 * origin).view(np.int32)
        rising = np.uint64((centre ^ (centre >> 31 | -(2**31))) & (2**32 - 1)) << np.uint64(32)
        used = run_bits if axis == 0 else min(bits, run_bits + bits // 2 + 1)
        middle = rising >> np.uint64(used + bits) << np.uint64(bits)
        keys[k] = np.uint64(run) << np.uint64(64 - used) | middle | np.uint64(row)


@helper
def _widen(nodes: Array, at: int, lanes: int, bounds: tuple[float, ...], group: float) -> None:
    """Makes the rectangle in lane `at % lanes` of block `at // lanes` cover another."""
    first = at // lanes * lanes * 6 + at % lanes
    for k, value in enumerate((bounds[0], bounds[1], group)):
        low = nodes[first + k * lanes]
        nodes[first + k * lanes] = value if value < low else low
    for k, value in enumerate((bounds[2], bounds[3], group)):
        high = nodes[first + (k + 3) * lanes]
        nodes[first + (k + 3) * lanes] = value if value > high else high


@helper
def insert(
    nodes: Array, levels: Array, lanes: int, slot: int, bounds: tuple[float, ...], group: float
) -> None:
    for level in range(len(levels) - 1, -1, -1):
        _widen(nodes, levels[level] * lanes + slot, lanes, bounds, group)
        slot //= lanes


@helper
def remove(nodes: Array, levels: Array, lanes: int, slot: int) -> None:
    """No query finds this slot any more."""
    nodes[((levels[-1] + slot // lanes) * 6 + 2) * lanes + slot % lanes] = np.inf


def _fill(bounds: Reals2, groups: Ints, rows: Ints, levels: Longs, nodes: Out[Reals]) -> None:
    """Empties the tree, then adds the boxes in `rows`."""
    for block in range(len(nodes) // (6 * _LANES)):
        for k in range(6 * _LANES):
            nodes[block * 6 * _LANES + k] = np.inf if k < 3 * _LANES else -np.inf
    for slot in range(len(rows)):
        first, row = ((levels[-1] + slot // _LANES) * 6) * _LANES + slot % _LANES, rows[slot]
        for k in range(2):
            nodes[first + k * _LANES], nodes[first + (k + 3) * _LANES] = (
                bounds[row, k],
                bounds[row, k + 2],
            )
        nodes[first + 2 * _LANES] = nodes[first + 5 * _LANES] = groups[row]
    end = len(nodes) // (6 * _LANES)
    for level in range(len(levels) - 1, 0, -1):
        for child in range(end - levels[level]):
            for k in range(6):
                at = ((levels[level - 1] + child // _LANES) * 6 + k) * _LANES + child % _LANES
                edge, first = nodes[at], ((levels[level] + child) * 6 + k) * _LANES
                for lane in range(_LANES):
                    value = nodes[first + lane]
                    edge = value if (value < edge if k < 3 else value > edge) else edge
                nodes[at] = edge
        end = levels[level]


@functools.cache
def _builders(dtype: Any) -> list[Kernel]:
    return [
        compile_kernel(step, dtype.name, _LANES=lane_count(dtype.name)) for step in (_keys, _fill)
    ]


def build(boxes: Array, bounds: Array, groups: Array, *, empty: bool = False) -> Index:
    """An index of one or more boxes. An `empty` one has their slots, to `insert` into."""
    count, lanes = len(boxes), lane_count(boxes.dtype)
    make_keys, fill = _builders(boxes.dtype)
    sample = bounds[:: count // 64 + 1]
    with np.errstate(all="ignore"):
        sizes = np.maximum(sample[:, 2] - sample[:, 0], sample[:, 3] - sample[:, 1])
    sizes.sort()
    large, bits = 4 * float(sizes[len(sizes) * 9 // 10]), count.bit_length()
    run_bits, keys = int(groups.max()).bit_length() + 1, np.empty(count, np.uint64)
    for axis in (0, 1):
        make_keys(bounds, groups, large, axis, bits, run_bits, keys)
        keys.sort()
    rows = (keys & np.uint64((1 << bits) - 1)).astype(np.int32)
    widths = [-(-count // lanes)]
    while widths[0] > 1:
        widths.insert(0, -(-widths[0] // lanes))
    starts = np.array([0, *itertools.accumulate(widths)], np.int64)
    nodes = np.empty(sum(widths) * 6 * lanes, boxes.dtype)
    fill(bounds, groups, rows[:0] if empty else rows, starts[:-1], nodes)
    return Index(nodes, starts[:-1], rows, boxes.take(rows, axis=0))


@helper
def search(
    nodes: Array,
    levels: Array,
    lanes: int,
    touches: Any,
    bounds: tuple[float, ...],
    group: float,
    found: Array,
) -> int:
    """Writes the slots whose rectangles touch `bounds` to the start of `found`, and counts them.

    `found` needs twice the room of all slots and a register more. Its halves take turns.
    """
    half = len(found) // 2
    source = len(levels) % 2 * half
    found[source], count = 0, 1
    for level in range(len(levels)):
        target = at = half - source
        for k in range(source, source + count):
            block = found[k]
            hits = touches(load_block(nodes, levels[level] + block, 6), bounds, (group,))[0][0]
            for lane in range(lanes):  # Branch-free: every lane is written, and only hits are kept.
                found[np.uint64(at)] = block * lanes + lane
                at += hits >> lane & 1
        source, count = target, at - target
    return count


def ranked(
    job: jobs.Job, boxes: Array, groups: Array | None, order: Array, least: float
) -> tuple[Any, ...]:
    """The index of the boxes in `order`, and their bounds, groups and slots by rank."""
    by_rank = boxes.take(order, axis=0)
    groups = np.zeros(len(order), np.int32) if groups is None else groups.take(order)
    bounds = bounds_of(by_rank, job.variant.fmt, reach_of(job, least, boxes.dtype))
    tree = build(by_rank, bounds, groups)
    return *tree, bounds, groups, tree.slots()


def room(boxes: Array) -> tuple[Array, Array]:
    """Scratch space for `search` and `score_found`."""
    return np.empty(2 * (len(boxes) + 32), np.int32), np.empty(len(boxes) + 32, boxes.dtype)


@functools.cache
def kernel_for(template: Callable[..., Any], variant: jobs.Variant, dtype: Any) -> Kernel:
    """Compiles a kernel that searches the index."""
    return compile_kernel(
        template,
        dtype.name,
        variant,
        _TOUCHES=formula(jobs.touching(), dtype.name),
        _BOUNDS=formula(jobs.bounds(variant.fmt), dtype.name),
        _MEASURE=formula(jobs.between(variant), dtype.name),
        _REVERSED=formula(jobs.between(variant, reverse=True), dtype.name),
        _LANES=lane_count(dtype),
        _COLUMNS=FORMATS[variant.fmt].columns,
    )


@helper
def score_found(
    measure: Any,
    box: tuple[float, ...],
    boxes: Array,
    columns: int,
    found: Array,
    count: int,
    lanes: int,
    numbers: Any,
    values: Array,
) -> None:
    """Writes `measure(box, boxes[slot], numbers)` for the slots that a search found."""
    for k in range(0, count, lanes):
        others = gather_rows(boxes, found, k, count - k, columns)
        store_rows(values, k, len(values) - k, measure(box, others, numbers)[0])
