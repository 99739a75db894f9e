"""The kernels that score every box of one set against every box of another, and their gradient."""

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
    type_name,
)
from ioukit._formulas import jobs
from ioukit._formulas.boxes import FORMATS, ROTATED


class _Tile(NamedTuple):
    """What one program covers: `rows` by `wide` pairs, `step` rows at a time."""

    rows: int
    wide: int
    step: int
    warps: int = 4


_NARROW_TILE, _TILE, _LARGE_TILE = _Tile(64, 16, 64), _Tile(16, 128, 16), _Tile(16, 512, 2)
# A formula is compiled once for each pair that a thread holds, and the rotated ones are long.
_ROTATED_TILE = _Tile(32, 16, 8)
_LARGE_PAIRS = 1 << 22
# Here a program covers `rows` whole rows, `wide` columns at a time.
_GRADIENT_TILE, _ROTATED_GRADIENT_TILE = _Tile(4, 64, 4), _Tile(4, 32, 4)


@kernel
def _matrix(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    height: tl.int64,
    width: tl.int64,
    parameter: tl.float64,
    FIRST: tl.constexpr,
    SECOND: tl.constexpr,
    PAIR: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    WIDE: tl.constexpr,
    STEP: tl.constexpr,
    MULTIPLE: tl.constexpr,
) -> None:
    width = width // MULTIPLE * MULTIPLE  # No change, but the compiler can now store vectors.
    across, down = tl.cdiv(width, WIDE).to(tl.int32), tl.cdiv(height, ROWS).to(tl.int32)
    tile = tl.program_id(0)
    batch = (tile // across // down).to(tl.int64)
    top = (tile // across % down).to(tl.int64) * ROWS
    j = ((tile % across).to(tl.int64) * WIDE + tl.arange(0, WIDE))[None, :]
    second = SECOND(load_rows(b, batch * width + j, j < width, COLUMNS))[0]
    for row in range(0, ROWS, STEP):
        i = (top + row + tl.arange(0, STEP))[:, None]
        first = FIRST(load_rows(a, batch * height + i, i < height, COLUMNS))[0]
        value = PAIR(first, second, (scalar(parameter, a),))[0][0]
        tl.store(out + (batch * height + i) * width + j, value, (i < height) & (j < width))


@functools.cache
def _matrix_launcher(variant: jobs.Variant, dtype: str, tile: _Tile, multiple: int) -> Launcher:
    first, second, pair = (formula(program, dtype) for program in jobs.staged(variant))
    columns = FORMATS[variant.fmt].columns
    return Launcher(
        _matrix,
        tile.warps,
        FIRST=first,
        SECOND=second,
        PAIR=pair,
        COLUMNS=columns,
        ROWS=tile.rows,
        WIDE=tile.wide,
        STEP=tile.step,
        MULTIPLE=multiple,
    )


def matrix(job: jobs.Job, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The (..., N, M) values of contiguous tensors."""
    height, width = a.shape[-2], b.shape[-2]
    out = a.new_empty((*a.shape[:-1], width))
    if pairs := out.numel():
        tile, multiple = _TILE if width > 32 else _NARROW_TILE, 1
        if job.variant.fmt in ROTATED:
            tile = _ROTATED_TILE
        elif pairs >= _LARGE_PAIRS and width >= 2 * _LARGE_TILE.wide:
            tile, multiple = _LARGE_TILE, 1 if width % 4 else 4
        tiles = pairs // (height * width) * -(-height // tile.rows) * -(-width // tile.wide)
        _matrix_launcher(job.variant, type_name(a), tile, multiple)(
            tiles, (a, b, out), height, width, job.parameter
        )
    return out


@kernel
def _gradient(
    own: tl.tensor,
    others: tl.tensor,
    upstream: tl.tensor,
    out: tl.tensor,
    height: tl.int64,
    width: tl.int64,
    own_stride: tl.int64,
    other_stride: tl.int64,
    parameter: tl.float64,
    FORMULA: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    down = tl.cdiv(height, ROWS)
    batch = tl.program_id(0).to(tl.int64) // down
    i = (tl.program_id(0).to(tl.int64) % down * ROWS + tl.arange(0, ROWS))[:, None]
    box = load_rows(own, batch * height + i, i < height, COLUMNS)
    totals = ()
    for _ in tl.static_range(COLUMNS):
        totals = totals + (tl.zeros((ROWS, WIDE), out.dtype.element_ty),)
    start = batch * 0
    while start < width:
        j = (start + tl.arange(0, WIDE))[None, :]
        place = upstream + batch * height * width + i * own_stride + j * other_stride
        factor = tl.load(place, (i < height) & (j < width), 0.0)
        other = load_rows(others, batch * width + j, j < width, COLUMNS)
        totals = FORMULA(box, other, totals, (scalar(parameter, own), factor))[0]
        start += WIDE
    for k in tl.static_range(COLUMNS):
        tl.store(
            out + (batch * height + i) * COLUMNS + k, tl.sum(totals[k], 1)[:, None], i < height
        )


@functools.cache
def _gradient_launcher(variant: jobs.Variant, side: int, dtype: str, tile: _Tile) -> Launcher:
    step = formula(jobs.gradient_step(variant, side), dtype)
    columns = FORMATS[variant.fmt].columns
    return Launcher(
        _gradient, tile.warps, FORMULA=step, COLUMNS=columns, ROWS=tile.rows, WIDE=tile.wide
    )


def matrix_gradient(
    job: jobs.Job, a: torch.Tensor, b: torch.Tensor, upstream: torch.Tensor, side: int
) -> torch.Tensor:
    """The gradient of `(matrix(a, b) * upstream).sum()` in `a` (side 0) or `b` (side 1)."""
    own, others = (b, a) if side else (a, b)
    if not upstream.numel():
        return torch.zeros_like(own)
    height, width, out = own.shape[-2], others.shape[-2], torch.empty_like(own)
    tile = _ROTATED_GRADIENT_TILE if job.variant.fmt in ROTATED else _GRADIENT_TILE
    tiles = upstream.numel() // (height * width) * -(-height // tile.rows)
    strides = (1, height) if side else (width, 1)
    launch = _gradient_launcher(job.variant, side, type_name(a), tile)
    launch(tiles, (own, others, upstream.contiguous(), out), height, width, *strides, job.parameter)
    return out
