"""Starts Triton kernels with little work on the host, which is most of a small call's time."""

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl


class Launcher:
    """One kernel with its compile-time arguments fixed.

    Triton works out which compiled version fits on every call. Kernels here are specialised only
    on whether their arrays are aligned, so after the first call that lookup is skipped.
    """

    def __init__(self, kernel: Any, warps: int = 4, **constants: Any) -> None:
        self._kernel, self._warps, self._constants = kernel, warps, constants
        self._values = tuple(constants[name] for name in kernel.arg_names if name in constants)
        self._compiled: dict[int, Any] = {}

    def __call__(self, programs: int, arrays: tuple[torch.Tensor, ...], *numbers: float) -> None:
        """The kernel's arguments must be its arrays, then its numbers, then its constants."""
        device, pointers, bits = arrays[0].get_device(), [array.data_ptr() for array in arrays], 0
        for pointer in pointers:
            bits |= pointer
        aligned = not bits % 16
        if aligned and device in self._compiled and device == torch.cuda.current_device():
            self._compiled[device][programs, 1, 1](*pointers, *numbers, *self._values)
            return
        with torch.cuda.device(device):
            # Without fused multiply-adds, the results have the same bits as the CPU's.
            options = {"num_warps": self._warps, "enable_fp_fusion": False}
            compiled = self._kernel[(programs,)](*arrays, *numbers, **self._constants, **options)
        if aligned and device >= 0:
            self._compiled[device] = compiled


def kernel(function: Any) -> Any:
    """`triton.jit`, compiled once for all values of the arguments annotated as integers."""
    numbers = [name for name, kind in function.__annotations__.items() if kind is tl.int64]
    return triton.jit(function, do_not_specialize=numbers)


def type_name(array: torch.Tensor) -> str:
    return "float32" if array.dtype == torch.float32 else "float64"


@triton.jit
def load_rows(
    array: tl.tensor,
    rows: tl.tensor,
    valid: tl.tensor,
    width: tl.constexpr,
    cache: tl.constexpr = "",
) -> tl.tuple:
    """The given rows as a tuple of columns. Those that are not valid hold 0."""
    columns = ()
    for k in tl.static_range(width):
        columns = columns + (tl.load(array + rows * width + k, valid, 0.0, cache_modifier=cache),)
    return columns


@triton.jit
def store_rows(
    array: tl.tensor, rows: tl.tensor, valid: tl.tensor, columns: tl.tuple, width: tl.constexpr
) -> None:
    for k in tl.static_range(width):
        tl.store(array + rows * width + k, columns[k], valid)


@triton.jit
def scalar(value: tl.tensor, array: tl.tensor) -> tl.tensor:
    """A float64 argument in the type of an array's elements."""
    return tl.full((), value, tl.float64).to(array.dtype.element_ty)
