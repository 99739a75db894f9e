"""Whole processes: first calls, and the command's time and memory from start to exit."""

import os
import statistics
import subprocess
import sys
import tempfile

import inputs
from harness import duration

FIRST_CALLS = {
    "iou_matrix([[0, 0, 1, 1]], [[0, 0, 2, 2]])": 2,
    "iou_loss_and_grad([0, 0, 1, 1], [0, 0, 2, 2], measure='ciou')": 2,
    "evaluate(*sys.argv[1:])": 5,
}
PEER = """
import sys, ultrafast_pycocotools as peer
truth = peer.COCO(sys.argv[1])
run = peer.COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
run.evaluate(), run.accumulate(), run.summarize()
"""
# A child's peak memory counts from its parent's, so a small process stands between.
METER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


def measured(arguments, repeats=1, **environment):
    """Median seconds, and the peak megabytes of the largest process."""
    command = [sys.executable, "-c", METER, sys.executable, *map(str, arguments)]
    runs = [
        subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
        for _ in range(repeats)
    ]
    return [
        statistics.median(column)
        for column in zip(*(map(float, run.stdout.split()) for run in runs), strict=True)
    ]


def missed(failed):
    return ", **missed**" if failed else ""


def table():
    yield "| Process | Empty cache | Target | Filled cache |\n| --- | --- | --- | --- |"
    for call, target in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            arguments = ["-c", f"import sys, ioukit; ioukit.{call}", *inputs.coco_files(100)]
            (cold, _), (warm, _) = (
                measured(arguments, repeats, NUMBA_CACHE_DIR=cache) for repeats in (1, 3)
            )
        yield (
            f"| one `{call.partition('(')[0]}` | {duration(cold)} | {target} "
            f"s{missed(cold > target)} | {duration(warm)} |"
        )
    yield f"| `ioukit --help` | | | {duration(measured(['-m', 'ioukit', '--help'], 3)[0])} |"
    yield (
        "\n| `ioukit evaluate` | Time | MB | ultrafast-pycocotools | Its MB | Target |\n|"
        + " --- |" * 6
    )
    for images, classes, repeats, most_time, most_memory in (
        (5000, 80, 5, 1.3, 1.3),
        (50_000, 80, 1, 0.5, 1),
        (80_000, 365, 1, None, None),
    ):
        paths = inputs.coco_files(images, classes)
        (seconds, memory), (peer_seconds, peer_memory) = (
            measured([*start, *paths], repeats)
            for start in (["-m", "ioukit", "evaluate"], ["-c", PEER])
        )
        goal = f"under 2,000 MB{missed(memory > 2000)}"
        if most_time:
            goal = (
                f"{most_time}x its time{missed(seconds > most_time * peer_seconds)}; "
                f"{most_memory}x its memory{missed(memory > most_memory * peer_memory)}"
            )
        yield (
            f"| {images:,} images, {classes} classes | {duration(seconds)} | {memory:,.0f} | "
            f"{duration(peer_seconds)} | {peer_memory:,.0f} | {goal} |"
        )
