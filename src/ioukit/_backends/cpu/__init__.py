"""Kernels for NumPy arrays, compiled by Numba on first use.

Importing this package does not import Numba. `cpu.matrix` and its siblings load when touched.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ioukit._backends.cpu import matrix as matrix
    from ioukit._backends.cpu import order as order
    from ioukit._backends.cpu import paired as paired
else:

    def __getattr__(name: str) -> object:
        if not importlib.util.find_spec(f"{__name__}.{name}"):
            raise AttributeError(name)
        return importlib.import_module(f"{__name__}.{name}")
