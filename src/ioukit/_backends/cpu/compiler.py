"""The one way a kernel is compiled and cached."""

from __future__ import annotations

import functools
import hashlib
import logging
import pickle
import types
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

import llvmlite.binding
import numba
import numpy as np
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Kernel = Callable[..., Any]
_T = TypeVar("_T")
_PACKAGE = Path(__file__).parents[2]
_log = logging.getLogger("ioukit")

# Fast-math would break the NaN rules and change rounding at thresholds.
_FLAGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
helper: Callable[[Kernel], Kernel] = numba.njit(error_model="numpy", inline="always")
"""Marks a function that kernels call. It must live in the kernel's file or in this folder."""

SUPPLIED: Any = None
"""Stands for a global that `compile_kernel` gives each variant of a kernel its own value of."""


# A kernel's signature is read from these annotations. Arrays are contiguous, and read-only
# unless wrapped in `Out`. `Reals` have the float type that the kernel is compiled for.
Flags = Annotated[Any, "bool", 1]
Bytes = Annotated[Any, "int8", 1]
Ints = Annotated[Any, "int32", 1]
Ints2 = Annotated[Any, "int32", 2]
Longs = Annotated[Any, "int64", 1]
Keys = Annotated[Any, "uint64", 1]
Floats = Annotated[Any, "float64", 1]
Floats2 = Annotated[Any, "float64", 2]
Floats3 = Annotated[Any, "float64", 3]
Reals = Annotated[Any, None, 1]
Reals2 = Annotated[Any, None, 2]
Out = Annotated[_T, "written"]


def _numba_type(annotation: Any, real: str) -> Any:
    scalars = {bool: numba.boolean, int: numba.intp, float: numba.float64}
    if annotation in scalars:
        return scalars[annotation]
    dtype, dimensions, *written = annotation.__metadata__
    element = numba.from_dtype(np.dtype(dtype or real))
    return numba.types.Array(element, dimensions, "C", readonly=not written)


@functools.cache
def _stamp(kernel_file: str) -> str:
    """A hash of all that a kernel's machine code depends on. Numba checks one file only."""
    sources = [Path(kernel_file), *sorted(Path(__file__).parent.glob("*.py"))]
    sources += sorted((_PACKAGE / "_formulas").glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    machine = llvmlite.binding.get_host_cpu_name(), numba.config.CPU_NAME, numba.config.BOUNDSCHECK
    digest.update(repr(machine).encode())
    return digest.hexdigest()


class _Announcer(event.Listener):
    def on_start(self, _: Any) -> None:
        _log.info("Compiling a kernel for this machine (only needed once)")

    def on_end(self, _: Any) -> None:
        pass


class _QuickCache(caching.FunctionCache):
    """Numba's own cache first imports all that compiling needs, a third of a second's work.

    Machine code needs only the runtime. These names are private, so test_cpu.py holds them.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def compile_kernel(
    template: Callable[..., Any], real: str = "float64", key: object = (), **supplied: Any
) -> Kernel:
    """Compile `template`, or load it from disk, with `supplied` in place of some of its globals.

    `key` must tell apart all calls that differ in `supplied`. Each variant then has cache files
    of its own, which matters because Numba writes them without a lock.
    """
    code, hints = template.__code__, get_type_hints(template, include_extras=True)
    signature = tuple(_numba_type(hint, real) for name, hint in hints.items() if name != "return")
    name = hashlib.sha256(f"{real}{key!r}{_stamp(code.co_filename)}".encode()).hexdigest()[:20]

    def build(cache: bool) -> Kernel:
        function = types.FunctionType(code, {**template.__globals__, **supplied})
        function.__qualname__ = f"{template.__name__}_{name}"
        dispatcher = numba.njit(**_FLAGS)(function)
        if cache:
            dispatcher._cache = _QuickCache(function)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    with global_compiler_lock, event.install_listener("numba:compile", _Announcer()):
        try:
            return build(cache=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            return build(cache=False)  # No folder is writable, or the cache is damaged.


def kernel(template: Callable[..., Any]) -> Kernel:
    """Marks a kernel that has a single variant. It is compiled when first called."""
    load = functools.cache(lambda: compile_kernel(template))
    return functools.wraps(template)(lambda *args: load()(*args))
