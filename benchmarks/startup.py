"""Whole processes: the first call with an empty kernel cache, and the command."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import inputs
from harness import duration

HEADER = "| Process | Time | Target |\n| --- | --- | --- |"
FIRST_CALLS = {
    "iou_matrix([[0, 0, 1, 1]], [[0, 0, 2, 2]])": 2,
    "iou_loss_and_grad([0, 0, 1, 1], [0, 0, 2, 2], measure='ciou')": 2,
    "evaluate(*sys.argv[1:])": 5,
}


def timed(arguments, **environment):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def table():
    yield HEADER
    for call, target in FIRST_CALLS.items():
        cold, warm, name = [], [], call.partition("(")[0]
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                arguments = ["-c", f"import sys, ioukit; ioukit.{call}", *inputs.coco_files(100)]
                for times in (cold, warm):
                    times.append(timed(arguments, NUMBA_CACHE_DIR=cache))
        seconds = statistics.median(cold)
        yield (
            f"| first `{name}`, empty cache | {duration(seconds)} | {target} "
            f"s{'' if seconds <= target else ', **missed**'} |"
        )
        yield f"| first `{name}`, filled cache | {duration(statistics.median(warm))} | |"
