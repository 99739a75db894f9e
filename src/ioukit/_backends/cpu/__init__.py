"""Kernels for NumPy arrays, compiled by Numba on first use."""

from typing import TYPE_CHECKING

from ioukit._backends.lazy import submodules_of

if TYPE_CHECKING:
    from ioukit._backends.cpu import assignment as assignment
    from ioukit._backends.cpu import decay as decay
    from ioukit._backends.cpu import descent as descent
    from ioukit._backends.cpu import fusion as fusion
    from ioukit._backends.cpu import linking as linking
    from ioukit._backends.cpu import matrix as matrix
    from ioukit._backends.cpu import matrix_gradient as matrix_gradient
    from ioukit._backends.cpu import order as order
    from ioukit._backends.cpu import paired as paired
    from ioukit._backends.cpu import sparse as sparse
    from ioukit._backends.cpu import suppression as suppression
else:
    __getattr__ = submodules_of(__name__)
