"""The back ends as the contract tests see them.

`triton` runs the CUDA kernels on CPU tensors in Triton's interpreter, which must be switched on
before Triton is imported; test_triton.py starts such a process.
"""

import contextlib
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

INTERPRETING = os.environ.get("TRITON_INTERPRET") == "1"
NAMES = ["triton"] if INTERPRETING else ["numpy", "torch", "plain", "jax", "cuda"]


class Backend(NamedTuple):
    name: str
    array: Callable
    numpy: Callable
    gradients: Callable | None
    """From a function and arrays to the gradient of the sum of its result in each array."""


def device_of(array):
    return getattr(array, "device", "cpu")  # NumPy 1's arrays have none.


def require(name):
    """Skips unless the back end is here. One named in IOUKIT_REQUIRE fails instead."""
    missing = (
        pytest.fail if name in os.environ.get("IOUKIT_REQUIRE", "").split(",") else pytest.skip
    )
    try:
        library = __import__(name if name in ("numpy", "jax") else "torch")
    except ImportError:
        missing(f"{name} is not installed")
    if name == "cuda" and not library.cuda.is_available():
        missing("there is no GPU")
    return library


def _torch_backend(name, torch):
    def gradients(function, *arrays):
        leaves = [array.detach().requires_grad_() for array in arrays]
        return torch.autograd.grad(function(*leaves).sum(), leaves)

    device = "cuda" if name == "cuda" else "cpu"
    return Backend(
        name,
        lambda x: torch.tensor(np.asarray(x), device=device),
        lambda x: x.numpy(force=True),
        gradients,
    )


def use(name, monkeypatch):
    library = require(name)
    with contextlib.ExitStack() as stack:
        if name == "numpy":
            yield Backend(name, np.asarray, np.asarray, None)
        elif name == "jax":
            stack.enter_context(library.enable_x64())
            stack.enter_context(library.default_device(library.devices("cpu")[0]))

            def gradients(function, *arrays):
                return library.grad(lambda *xs: function(*xs).sum(), range(len(arrays)))(*arrays)

            yield Backend(name, library.numpy.asarray, np.asarray, gradients)
        else:
            if name == "plain":  # What MPS, and CUDA without Triton, run.
                monkeypatch.setattr("ioukit._ops.libraries.on_torch.has_kernels", lambda _: False)
                from ioukit._ops.libraries import on_torch

                assert on_torch.route(library.ones(4), library.ones(4)) == on_torch.PLAIN
            if name == "triton":
                monkeypatch.setattr("ioukit._ops.libraries.torch_kernels.on_host", lambda _: False)
                stack.enter_context(np.errstate(all="ignore"))
            yield _torch_backend(name, library)
