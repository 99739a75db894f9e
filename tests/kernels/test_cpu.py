import os
import shutil
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from boxes import random_boxes
from hypothesis import given
from hypothesis import strategies as st

import ioukit as ik
from ioukit._backends import threads as pool
from ioukit._backends.cpu.order import by_falling_score

PAIR = "import ioukit; print(ioukit.iou_paired([0, 0, 1, 1], [0, 0, 2, 2]))"
LARGE = """
import os, atexit, numpy as np, ioukit
ioukit.set_num_threads(2)
boxes = np.tile([0.0, 0, 1, 1], (1000, 1))
def work(): print(ioukit.iou_matrix(boxes, boxes).sum(), flush=True)
work()
"""


def python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
def install(tmp_path):
    """A private copy of the package, and the environment that uses it."""
    package = tmp_path / "ioukit"
    shutil.copytree(Path(ik.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    return package, {
        "PYTHONPATH": str(tmp_path),
        "NUMBA_CACHE_DIR": "",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kernels_work_after_fork():
    code = LARGE + "if not os.fork():\n work(); os._exit(0)\nassert not os.wait()[1]"
    assert python(code) == ["1000000.0"] * 2


def test_kernels_work_while_the_interpreter_exits():
    assert python(LARGE + "atexit.register(work)") == ["1000000.0"] * 2


def test_kernels_work_from_several_threads(threads):
    threads(3)
    sets = [random_boxes(700, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda boxes: ik.iou_matrix(boxes, boxes, measure="ios"), sets))
    for boxes, values in zip(sets, together, strict=True):
        np.testing.assert_array_equal(values, ik.iou_matrix(boxes, boxes, measure="ios"))


def test_a_busy_helper_keeps_no_result_alive(threads):
    threads(2)
    boxes, release = random_boxes(1000, 0), threading.Event()
    pool.start(1, release.wait)
    try:
        values = ik.iou_matrix(boxes, boxes)
        np.testing.assert_array_equal(values.diagonal(), 1)
        watched = weakref.ref(values)
        del values
        assert watched() is None
    finally:
        release.set()


def test_an_old_or_damaged_cache_is_never_used(install):
    package, environment = install
    assert python(PAIR, **environment) == ["0.25"]
    indexes = list(package.rglob("*.nbi"))
    assert len(indexes) == 1
    indexes[0].write_bytes(b"")
    assert python(PAIR, **environment) == ["0.25"]
    indexes[0].unlink()
    python(PAIR, **environment)
    formulas = package / "_formulas" / "measures.py"
    formulas.write_text(formulas.read_text().replace("return p.iou\n", "return 2 * p.iou\n"))
    assert python(PAIR, **environment) == ["0.5"]


def test_kernels_work_with_nowhere_to_write(install):
    package, environment = install
    blocker = package / "_backends" / "cpu" / "__pycache__"
    blocker.touch()  # A file where a folder is needed stops even root.
    assert python(PAIR, **environment, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == ["0.25"]


def test_the_thread_count_comes_from_the_environment():
    assert python("import ioukit; print(ioukit.get_num_threads())", IOUKIT_NUM_THREADS="7") == ["7"]
    with pytest.raises(ValueError, match="1 or more"):
        ik.set_num_threads(0)


@given(
    st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0, 1 + 2e-16, 1 + 5e-16]))
)
def test_score_order_is_stable(scores):
    scores = np.array(scores, np.float64)
    np.testing.assert_array_equal(by_falling_score(scores), np.argsort(-scores, kind="stable"))


def test_warming_leaves_nothing_to_compile_and_a_cached_kernel_loads_no_compiler():
    job = """
import logging, sys, ioukit
logging.basicConfig(level=logging.INFO, stream=sys.stdout)
ioukit.nms([[0, 0, 1, 1]], [1]), ioukit.iou_matrix([[0, 0, 1, 1]], [[0, 0, 1, 1]])
ioukit.evaluate(ioukit.GroundTruth([[0, 0, 1, 1]]), ioukit.Detections([[0, 0, 1, 1]], scores=[1]))
print("numba.np.linalg" in sys.modules)"""
    subprocess.run([sys.executable, "-m", "ioukit", "warm", "--formats", "xyxy"], check=True)
    assert python(job) == ["False"]
