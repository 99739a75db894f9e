"""Turns a recorded formula into a function that Triton kernels can call."""

from __future__ import annotations

import functools
import hashlib
import linecache
from collections.abc import Callable
from typing import Any

import numpy as np
import triton
import triton.language as tl

from ioukit._formulas.program import Program, run
from ioukit._formulas.series import lowered


def _templates(dtype: str) -> dict[str, str]:
    info = np.finfo(dtype)
    real, integer, bias = f"tl.{dtype}", f"tl.int{info.bits}", info.maxexp - 1
    # In float32, plain division and square root are approximate.
    divide, root = ("tl.div_rn", "tl.sqrt_rn") if dtype == "float32" else ("tl.fdiv", "tl.sqrt")
    return {
        "constant": f"tl.full((), {{!r}}, {real})",  # A bare literal would be rounded to float32.
        "add": "{} + {}",
        "subtract": "{} - {}",
        "multiply": "{} * {}",
        "negative": "-{}",
        "less": "{} < {}",
        "less_equal": "{} <= {}",
        "equal": "{} == {}",
        "logical_and": "{} & {}",
        "logical_or": "{} | {}",
        "logical_not": "{} == 0",
        "where": "tl.where({}, {}, {})",
        "minimum": "tl.minimum({}, {})",
        "maximum": "tl.maximum({}, {})",
        # Exact division takes a slow path for a numerator of 0, which most intersections are.
        # The tests are nested because Triton's interpreter cannot OR a scalar with a block.
        "ratio": (
            "tl.where({1} == 0, 0.0, tl.where({0} == 0, 0.0, "
            + divide
            + "(tl.where({0} == 0, 1.0, {0}), tl.where({1} == 0, 1.0, {1}))))"
        ),
        "sqrt": f"{root}({{}})",
        "power_of_two": f"(({{}}.to({integer}) + {bias}) << {info.nmant}).to({real}, bitcast=True)",
        "exponent": f"(({{}}.to({integer}, bitcast=True) >> {info.nmant}) - {bias}).to({real})",
    }


def _source(program: Program, dtype: str) -> str:
    lines: list[str] = []

    def statement(template: str) -> Callable[..., str]:
        def write(*operands: object) -> str:
            lines.append(f"    v{len(lines)} = {template.format(*operands)}")
            return f"v{len(lines) - 1}"

        return write

    groups = [f"in{group}" for group in range(len(program.input_sizes))]
    inputs = [
        [f"{name}[{k}]" for k in range(n)]
        for name, n in zip(groups, program.input_sizes, strict=True)
    ]
    operations = {op: statement(template) for op, template in _templates(dtype).items()}
    outputs = run(lowered(program, dtype), operations, *inputs)
    # Triton cannot return an empty tuple, so a group that is not wanted holds a spare value.
    results = ", ".join(f"({', '.join(group or ['in0[0]'])},)" for group in outputs)
    return "\n".join([f"({', '.join(groups)}):", *lines, f"    return ({results},)", ""])


@functools.cache
def formula(program: Program, dtype: str) -> Any:
    """A Triton function that takes and returns one tuple of tensors per group of the program."""
    body = _source(program, dtype)
    name = f"formula_{hashlib.sha256(body.encode()).hexdigest()[:16]}"
    source, filename = f"def {name}{body}", f"<ioukit {name}>"
    # Triton compiles from source text, which it looks up through `linecache`.
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    scope: dict[str, Any] = {"tl": tl, "__name__": __name__}
    exec(compile(source, filename, "exec"), scope)
    return triton.jit(scope[name])
