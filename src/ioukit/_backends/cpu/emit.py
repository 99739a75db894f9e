"""Turns a recorded formula into a function that Numba kernels can call."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from ioukit._backends.cpu.lanes import Lanes, splat
from ioukit._formulas.program import Operations, Program, run
from ioukit._formulas.series import lowered


def _operations(builder: Any, real: Any, dtype: str) -> Operations:
    """Each primitive as LLVM instructions on `real`, a float type or a vector of floats."""
    info = np.finfo(dtype)
    count = getattr(real, "count", 0)
    integer = ir.VectorType(ir.IntType(info.bits), count) if count else ir.IntType(info.bits)

    def literal(kind: Any, value: float) -> Any:
        return kind([kind.element(value)] * count if count else value)

    zero, fraction_bits = literal(real, 0.0), literal(integer, info.nmant)
    # A whole number added to `anchor` lands in the lowest bits of the fraction.
    anchor = literal(real, 2.0**info.nmant)
    biased_anchor = literal(real, 2.0**info.nmant + info.maxexp - 1)

    def sqrt(x: Any) -> Any:
        name = f"llvm.sqrt.{f'v{count}' if count else ''}f{info.bits}"
        kind = ir.FunctionType(real, [real])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])

    def power_of_two(k: Any) -> Any:
        bits = builder.bitcast(builder.fadd(k, biased_anchor), integer)
        return builder.bitcast(builder.shl(bits, fraction_bits), real)

    def exponent(x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, integer), fraction_bits)
        anchored = builder.or_(biased, builder.bitcast(anchor, integer))
        return builder.fsub(builder.bitcast(anchored, real), biased_anchor)

    compare = builder.fcmp_ordered
    return {
        "constant": lambda value: literal(real, value),
        "add": builder.fadd,
        "subtract": builder.fsub,
        "multiply": builder.fmul,
        "negative": builder.fneg,
        "less": lambda a, b: compare("<", a, b),
        "less_equal": lambda a, b: compare("<=", a, b),
        "equal": lambda a, b: compare("==", a, b),
        "logical_and": builder.and_,
        "logical_or": builder.or_,
        "logical_not": builder.not_,
        "where": builder.select,
        "minimum": lambda a, b: builder.select(compare("<", a, b), a, b),
        "maximum": lambda a, b: builder.select(compare(">", a, b), a, b),
        "ratio": lambda n, d: builder.select(compare("==", d, zero), zero, builder.fdiv(n, d)),
        "sqrt": sqrt,
        "power_of_two": power_of_two,
        "exponent": exponent,
    }


def _as_bits(builder: Any, truth: Any) -> Any:
    count = getattr(truth.type, "count", 1)
    return builder.zext(builder.bitcast(truth, ir.IntType(count)), ir.IntType(64))


def formula(program: Program, dtype: str) -> Any:
    """A function for kernels that takes and returns one tuple per group of the program.

    Given plain numbers it returns plain numbers. Given any `Lanes` it returns `Lanes`, and
    plain numbers count for every lane. A truth value comes back as an integer, a bit per lane.
    """
    program = lowered(program, dtype)
    scalar = from_dtype(np.dtype(dtype))

    @intrinsic
    def call(_: Any, *groups: Any) -> Any:
        wide = any(isinstance(kind, Lanes) for group in groups for kind in group)
        real = Lanes(scalar) if wide else scalar
        results = [
            types.BaseTuple.from_types(
                [types.int64 if program.is_condition(s) else real for s in g]
            )
            for g in program.outputs
        ]

        def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
            def working(value: Any, kind: Any) -> Any:
                if isinstance(kind, Lanes):
                    return value
                value = context.cast(builder, value, kind, scalar)
                return splat(builder, value, real.count) if wide else value

            inputs = [
                list(map(working, cgutils.unpack_tuple(builder, values, len(kinds)), kinds))
                for values, kinds in zip(
                    cgutils.unpack_tuple(builder, args[0]), groups, strict=True
                )
            ]
            outputs = run(
                program, _operations(builder, context.get_value_type(real), dtype), *inputs
            )
            packed = []
            for kinds, values in zip(results, outputs, strict=True):
                pairs = zip(values, kinds, strict=True)
                parts = [
                    value if kind == real else _as_bits(builder, value) for value, kind in pairs
                ]
                packed.append(context.make_tuple(builder, kinds, parts))
            return context.make_tuple(builder, signature.return_type, packed)

        arguments = types.StarArgTuple.from_types(groups)
        return types.BaseTuple.from_types(results)(arguments), generate

    return call
