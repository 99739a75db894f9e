"""Keeps pytest from importing, in its search for examples, modules that need a missing library."""

from importlib.util import find_spec

NEEDS = {
    "torch": ["src/*torch*.py", "src/ioukit/nn.py", "src/*/cuda/*"],
    "triton": ["src/*/cuda/*"],
    "jax": ["src/*jax*.py"],
}
collect_ignore_glob = [
    glob for name, globs in NEEDS.items() if not find_spec(name) for glob in globs
]
