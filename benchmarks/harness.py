"""Times ioukit beside its peers, after checking that they give the same answer."""

from __future__ import annotations

import contextlib
import io
import math
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Peer:
    """A rival. `answer` turns what `call` returns into what ioukit returns, and is not timed."""

    call: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: result


@dataclass
class Case:
    name: str
    ours: Callable[[], Any]
    peers: dict[str, Peer | Callable[[], Any]]
    target: float | None = None
    """The least that the fastest peer's time over ours should be."""
    targets: dict[str, float] = field(default_factory=dict)
    """The same against particular peers."""
    tolerance: float | None = 1e-4
    """None where the peer's answer cannot be compared."""
    answer: Callable[[Any], Any] = lambda result: result
    wait: Callable[[], Any] = lambda: None
    """Called before the clock is read, for a device that runs ahead of the host."""


def _seconds(call, repeats, wait):
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def _plain(answer):
    return np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer, np.float64)


def _times(case, budget):
    """Each contender's samples. They take turns, so a slow spell of the machine hits them all."""
    want = case.answer(case.ours())
    calls, once = {"ioukit": case.ours}, {"ioukit": _seconds(case.ours, 1, case.wait)}
    for name, given in case.peers.items():
        peer = given if isinstance(given, Peer) else Peer(given)
        start = time.perf_counter()
        try:
            result = peer.call()
        except BaseException as error:  # A Rust panic is not an Exception.
            if type(error).__name__ != "PanicException":
                raise
            print(f"{case.name}: {name} crashes, so it is left out", file=sys.stderr)
            continue
        first = time.perf_counter() - start
        if case.tolerance is not None:
            got, ours = _plain(peer.answer(result)), _plain(want)
            if got.shape != ours.shape or not np.allclose(
                got, ours, 0, case.tolerance, equal_nan=True
            ):
                print(
                    f"{case.name}: {name} gives another answer, so it is left out", file=sys.stderr
                )
                continue
        del result
        calls[name], once[name] = (
            peer.call,
            first if first > 4 else _seconds(peer.call, 1, case.wait),
        )
    del want
    if len(calls) == 1:
        raise AssertionError(f"{case.name}: no peer agrees with ioukit")
    samples = {name: [once[name]] if once[name] > 5 * budget else [] for name in calls}
    for turn in range(9):
        for name, call in calls.items():
            if once[name] <= 5 * budget and (turn < 3 or once[name] < budget):
                repeats = max(1, min(int(budget / 9 / once[name]), 20_000))
                samples[name].append(_seconds(call, repeats, case.wait))
    return samples


def duration(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.{max(0, 2 - math.floor(math.log10(seconds * scale)))}f} {unit}"


def _peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


HEADER = "| Job | ioukit | Spread | MB | Peer | Its time | Ratio | Target |\n|" + " --- |" * 8


def rows(case, budget=0.6):
    """Markdown rows: against the fastest peer, and against any that has a target of its own."""
    with contextlib.redirect_stdout(io.StringIO()):
        samples = _times(case, budget)
        # Tracing slows down code that makes many objects.
        megabytes = f"{_peak_megabytes(case.ours):.1f}" if min(samples["ioukit"]) < 3 else ""
    medians = {name: statistics.median(times) for name, times in samples.items()}
    ours, ranked = medians.pop("ioukit"), sorted(samples["ioukit"])
    spread = (ranked[3 * len(ranked) // 4] - ranked[len(ranked) // 4]) / ours
    fastest = min(medians, key=medians.get)
    own = f"{case.name} | {duration(ours)} | {spread:.0%} | {megabytes}"
    for name, target in ({fastest: case.target} | case.targets).items():
        ratio = medians[name] / ours
        goal = "" if target is None else f"{target:.3g}x{'' if ratio >= target else ', **missed**'}"
        yield (
            f"| {own} | {name} | {duration(medians[name])} | {ratio:.{1 if ratio >= 2 else 2}f}x "
            f"| {goal} |"
        )
        own = " | | |"
