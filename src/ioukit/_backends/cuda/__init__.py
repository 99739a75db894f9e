"""Kernels for CUDA tensors, compiled by Triton on first use."""

from typing import TYPE_CHECKING

from ioukit._backends.lazy import submodules_of

if TYPE_CHECKING:
    from ioukit._backends.cuda import matrix as matrix
    from ioukit._backends.cuda import paired as paired
    from ioukit._backends.cuda import suppression as suppression
else:
    __getattr__ = submodules_of(__name__)
