import os
import tarfile
from pathlib import Path

import backends
import pytest
from hypothesis import HealthCheck, Phase, settings

if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads spin, and would slow the other workers.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "IOUKIT_TEST_DATA" not in os.environ:
        pytest.skip("IOUKIT_TEST_DATA is not set")
    return Path(os.environ["IOUKIT_TEST_DATA"])


@pytest.fixture(scope="session")
def unpacked(data, tmp_path_factory):
    """Gives the path of a file or folder in the real data, unpacking an archive of that name."""
    scratch = tmp_path_factory.mktemp("unpacked")

    def find(name):
        if (data / name).exists():
            return data / name
        if not (scratch / name).exists():
            with tarfile.open(data / f"{name}.tar.gz") as archive:
                archive.extractall((scratch / name).parent, filter="data")
        return scratch / name

    return find


@pytest.fixture
def threads():
    """Sets the number of threads for one test."""
    import ioukit

    yield ioukit.set_num_threads
    ioukit.set_num_threads(None)


@pytest.fixture(params=backends.NAMES)
def backend(request, monkeypatch):
    """Each array library and back end in turn."""
    yield from backends.use(request.param, monkeypatch)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    backends.require(request.param.replace("cpu", "torch"))
    return request.param


@pytest.fixture(params=["direct", "indexed"])
def either_route(request, monkeypatch):
    """Runs a test as small inputs go, and again through the spatial index that large ones use."""
    if request.param == "indexed":
        monkeypatch.setattr("ioukit._backends.cpu.suppression._FEW", 0)
        monkeypatch.setattr("ioukit._ops.matching._DENSE_PAIRS", 0)
        monkeypatch.setattr("ioukit._ops.matching._DENSE_ASSIGNMENT", 0)
        monkeypatch.setattr("ioukit._backends.cpu.assignment._PAIRS_PER_SOLVE", 8)
