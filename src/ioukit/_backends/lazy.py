"""Packages whose modules are imported when first touched, as Numba and Triton are slow to load."""

import importlib.util
from collections.abc import Callable


def submodules_of(package: str) -> Callable[[str], object]:
    def load(name: str) -> object:
        if not importlib.util.find_spec(f"{package}.{name}"):
            raise AttributeError(name)
        return importlib.import_module(f"{package}.{name}")

    return load
