"""For the examples in the source and the docs, which run as tests."""

from importlib.util import find_spec

import pytest

NEEDS = {
    "torch": [
        "src/*torch*.py",
        "src/ioukit/nn.py",
        "src/*/cuda/*",
        "docs/training.md",
        "docs/migrating.md",
        "tests/by_autograd.py",
    ],
    "triton": ["src/*/cuda/*"],
    "jax": ["src/*jax*.py", "docs/training.md"],
}
collect_ignore_glob = [
    glob for name, globs in NEEDS.items() if not find_spec(name) for glob in globs
]


@pytest.fixture(autouse=True)
def _pages_run_in_an_empty_folder(request):
    if request.node.path.suffix == ".md":
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
