"""A Numba type for one vector register, with its loads and stores.

Explicit vectors make a kernel's speed independent of what LLVM's loop vectoriser accepts, and
they compile faster. Every function addresses a contiguous array as a flat run of numbers.
"""

from __future__ import annotations

import functools
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ioukit._backends.cpu.compiler import helper

_BYTES = 64 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 32
_I32 = ir.IntType(32)


@functools.cache
def lane_count(dtype: object) -> int:
    return _BYTES // np.dtype(str(dtype)).itemsize


class Lanes(types.Type):
    """As many floats as one vector instruction handles."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = lane_count(dtype)
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_I32, len(picks)), picks)
    return builder.shuffle_vector(first, second, order)


def splat(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), None)
    return _shuffle(builder, builder.insert_element(empty, scalar, _I32(0)), empty, [0] * count)


def _first_lanes(builder: Any, used: Any, count: int, repeat: int = 1) -> Any:
    """A mask that is true in the first `used` of `count` lanes, each repeated."""
    used = builder.select(builder.icmp_signed("<", used, used.type(count)), used, used.type(count))
    rows = [k // repeat for k in range(count * repeat)]
    numbers = ir.Constant(ir.VectorType(_I32, len(rows)), rows)
    return builder.icmp_signed("<", numbers, splat(builder, builder.trunc(used, _I32), len(rows)))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _check_bounds(context: Any, builder: Any, kind: Any, array: Any, first: Any, size: Any) -> None:
    if context.enable_boundscheck:
        items = context.make_array(kind)(context, builder, array).nitems
        for index in (first, builder.sub(builder.add(first, size), first.type(1))):
            cgutils.do_boundscheck(context, builder, index, items)


def _masked(builder: Any, action: str, vector: Any, result: Any, args: list[Any]) -> Any:
    bits = 32 if isinstance(vector.element, ir.FloatType) else 64
    name = f"llvm.masked.{action}.v{vector.count}f{bits}.p0"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _transposed(builder: Any, parts: list[Any]) -> list[Any]:
    """Transposes each 4 x 4 square of four registers, in half the shuffles that LLVM finds."""
    count = parts[0].type.count
    low = [square + k for square in range(0, count, 4) for k in (0, count, 1, count + 1)]
    halves = low, [k + 2 for k in low]
    for _ in range(2):
        parts = [_shuffle(builder, parts[k], parts[k + 2], half) for k in (0, 1) for half in halves]
    return parts


def _layout(count: int, width: int) -> list[list[int]]:
    """Where in `count` flat rows each register's lanes come from, ahead of any transposing."""
    if width == 4:
        return [[16 * (k // 4) + 4 * part + k % 4 for k in range(count)] for part in range(4)]
    return [list(range(part, count * width, width)) for part in range(width)]


def _columns(builder: Any, flat: Any, width: int) -> list[Any]:
    layout = _layout(flat.type.count // width, width)
    parts = [_shuffle(builder, flat, flat, picks) for picks in layout]
    return _transposed(builder, parts) if width == 4 else parts


def _joined(builder: Any, parts: list[Any]) -> Any:
    """The vectors end to end, padded to a power of two of them."""
    while len(parts) > 1:
        parts = parts + parts[-1:] * (len(parts) % 2)
        both = list(range(2 * parts[0].type.count))
        parts = [_shuffle(builder, parts[k], parts[k + 1], both) for k in range(0, len(parts), 2)]
    return parts[0]


def _flat(builder: Any, columns: list[Any]) -> Any:
    places = [place for picks in _layout(columns[0].type.count, len(columns)) for place in picks]
    joined = _joined(builder, _transposed(builder, columns) if len(columns) == 4 else columns)
    return _shuffle(builder, joined, joined, np.argsort(places).tolist())


def _rows(context: Any, builder: Any, kind: Any, args: list[Any], width: int) -> tuple[Any, ...]:
    """The type and address of a register's worth of rows, and whether all of them exist."""
    array, row, available = args[:3]
    count = lane_count(kind.dtype)
    vector = ir.VectorType(context.get_value_type(kind.dtype), count * width)
    offset = builder.mul(row, row.type(width))
    whole = builder.icmp_signed(">=", available, row.type(count))
    size = builder.mul(builder.select(whole, row.type(count), available), row.type(width))
    _check_bounds(context, builder, kind, array, offset, size)
    return vector, _address(context, builder, kind, array, offset, vector), whole


@intrinsic(prefer_literal=True)
def load_rows(_: Any, array: Any, row: Any, available: Any, width: Any) -> Any:
    """The rows from `row` on, as a tuple of `width` columns. Lanes past `available` hold 0."""
    lanes, columns = Lanes(array.dtype), width.literal_value

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        vector, address, whole = _rows(context, builder, array, args, columns)
        slot = cgutils.alloca_once(builder, vector)
        with builder.if_else(whole, likely=True) as (all_rows, last_rows):
            with all_rows:
                builder.store(builder.load(address, align=1), slot)
            with last_rows:
                mask = _first_lanes(builder, args[2], lanes.count, columns)
                operands = [address, _I32(1), mask, vector(None)]
                builder.store(_masked(builder, "load", vector, vector, operands), slot)
        parts = _columns(builder, builder.load(slot), columns)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes, columns)(array, types.intp, types.intp, width), generate


@intrinsic(prefer_literal=True)
def gather_rows(_: Any, array: Any, indices: Any, at: Any, available: Any, width: Any) -> Any:
    """Like `load_rows`, for the rows `indices[at:]`. Lanes past `available` repeat the last."""
    lanes, columns = Lanes(array.dtype), width.literal_value

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        index_type, size = context.get_data_type(indices.dtype), args[2].type(columns)
        row_type = ir.VectorType(context.get_data_type(array.dtype), columns)
        last, rows = builder.sub(args[3], args[3].type(1)), []
        for lane in map(args[2].type, range(lanes.count)):
            place = builder.add(
                args[2], builder.select(builder.icmp_signed("<", lane, last), lane, last)
            )
            _check_bounds(context, builder, indices, args[1], place, place.type(1))
            index = builder.load(_address(context, builder, indices, args[1], place, index_type))
            offset = builder.mul(context.cast(builder, index, indices.dtype, types.intp), size)
            _check_bounds(context, builder, array, args[0], offset, size)
            rows.append(
                builder.load(_address(context, builder, array, args[0], offset, row_type), align=1)
            )
        parts = _columns(builder, _joined(builder, rows), columns)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes, columns)(array, indices, types.intp, types.intp, width), generate


@intrinsic
def store_rows(_: Any, array: Any, row: Any, available: Any, columns: Any) -> Any:
    """The reverse of `load_rows`. An empty tuple of columns stores nothing."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> None:
        if not len(columns):
            return
        vector, address, whole = _rows(context, builder, array, args, len(columns))
        flat = _flat(builder, cgutils.unpack_tuple(builder, args[3]))
        with builder.if_else(whole, likely=True) as (all_rows, last_rows):
            with all_rows:
                builder.store(flat, address, align=1)
            with last_rows:
                mask = _first_lanes(builder, args[2], columns[0].count, len(columns))
                _masked(builder, "store", vector, ir.VoidType(), [flat, address, _I32(1), mask])

    return types.none(array, types.intp, types.intp, columns), generate


def _block(context: Any, builder: Any, kind: Any, args: list[Any], width: int) -> list[Any]:
    array, block = args[:2]
    vector = context.get_value_type(Lanes(kind.dtype))
    size = block.type(vector.count * width)
    _check_bounds(context, builder, kind, array, builder.mul(block, size), size)
    start = _address(context, builder, kind, array, builder.mul(block, size), vector)
    return [builder.gep(start, [_I32(k)]) for k in range(width)]


@intrinsic(prefer_literal=True)
def load_block(_: Any, array: Any, block: Any, width: Any) -> Any:
    """`array[block]`, of shape (width, lanes), as a tuple of registers."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        addresses = _block(context, builder, array, args, width.literal_value)
        parts = [builder.load(address, align=1) for address in addresses]
        return context.make_tuple(builder, signature.return_type, parts)

    result = types.UniTuple(Lanes(array.dtype), width.literal_value)
    return result(array, types.intp, width), generate


@intrinsic
def store_block(_: Any, array: Any, block: Any, registers: Any) -> Any:
    """The reverse of `load_block`."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> None:
        addresses = _block(context, builder, array, args, len(registers))
        for part, address in zip(cgutils.unpack_tuple(builder, args[2]), addresses, strict=True):
            builder.store(part, address, align=1)

    return types.none(array, types.intp, registers), generate


def _lane(context: Any, builder: Any, kind: Any, args: list[Any], width: int) -> list[Any]:
    count = args[1].type(lane_count(kind.dtype))
    block, lane = builder.udiv(args[1], count), builder.urem(args[1], count)
    element = context.get_value_type(kind.dtype).as_pointer()
    addresses = _block(context, builder, kind, [args[0], block], width)
    return [builder.gep(builder.bitcast(address, element), [lane]) for address in addresses]


@intrinsic(prefer_literal=True)
def load_lane(_: Any, array: Any, slot: Any, width: Any) -> Any:
    """`array[slot // lanes, :, slot % lanes]` as a tuple of `width` plain numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        addresses = _lane(context, builder, array, args, width.literal_value)
        return context.make_tuple(
            builder, signature.return_type, list(map(builder.load, addresses))
        )

    return types.UniTuple(array.dtype, width.literal_value)(array, types.intp, width), generate


@intrinsic
def store_lane(_: Any, array: Any, slot: Any, numbers: Any) -> Any:
    """The reverse of `load_lane`."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> None:
        addresses = _lane(context, builder, array, args, len(numbers))
        for number, address in zip(cgutils.unpack_tuple(builder, args[2]), addresses, strict=True):
            builder.store(number, address)

    return types.none(array, types.intp, numbers), generate


@intrinsic(prefer_literal=True)
def load_row(_: Any, array: Any, row: Any, width: Any) -> Any:
    """One row as a tuple of `width` plain numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        size = args[1].type(width.literal_value)
        offset, numbers = builder.mul(args[1], size), context.get_value_type(signature.return_type)
        _check_bounds(context, builder, array, args[0], offset, size)
        return builder.load(_address(context, builder, array, args[0], offset, numbers), align=1)

    return types.UniTuple(array.dtype, width.literal_value)(array, types.intp, width), generate


@intrinsic
def lane_sum(_: Any, lanes: Any, used: Any) -> Any:
    """The sum of the first `used` lanes, in float64."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        mask = _first_lanes(builder, args[1], lanes.count)
        total = builder.select(mask, args[0], args[0].type(None))
        total = builder.fpext(total, ir.VectorType(ir.DoubleType(), lanes.count))
        while (half := total.type.count // 2) > 0:
            low, high = list(range(half)), list(range(half, 2 * half))
            total = builder.fadd(*(_shuffle(builder, total, total, pick) for pick in (low, high)))
        return builder.extract_element(total, _I32(0))

    return types.float64(lanes, types.intp), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    """In how many lanes a formula's truth value holds."""
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


@helper
def aligned(array: Any) -> Any:
    """The array from its first whole register on, so that no load straddles two cache lines."""
    return array[-np.int64(array.ctypes.data) % _BYTES // array.itemsize :]
