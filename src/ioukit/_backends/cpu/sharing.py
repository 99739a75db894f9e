"""Lets several threads run one kernel call together, claiming its work as they go.

Waking a thread takes as long as a hundred thousand pairs do. So the caller starts at once, takes
whatever the helpers have not, and spins briefly at the end in place of going to sleep.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ioukit._backends import threads
from ioukit._backends.cpu.compiler import helper

Array = Any
CLAIMED, FINISHED, FLAGGED = 0, 8, 9  # The first has a cache line to itself.
_SPINS = 20_000


@intrinsic
def fetch_add(_: Any, tally: Any, index: Any, amount: Any) -> Any:
    """Atomically adds to `tally[index]`, and returns what it held before."""

    def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
        data = context.make_array(tally)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "seq_cst")

    return types.int64(tally, types.intp, types.int64), generate


@helper
def spin_until(tally: Array, total: int) -> bool:
    for _ in range(_SPINS):  # noqa: SIM110 (Numba has no generator expressions)
        if fetch_add(tally, FINISHED, 0) >= total:
            return True
    return False


def together(run: Callable[[Array, Array, bool], bool], out: Array, helpers: int) -> bool:
    """Calls `run(out, tally, waits)` here and on helpers, and says if any raised a flag.

    It must return whether it saw all the work finished, and touch only what it has claimed.
    """
    # A helper that woke late would keep `out` alive after the caller has dropped it. The next
    # call would then get fresh pages, which take several times as long to fault in as to fill.
    # So helpers see it through a lender, who owns it only until nothing is left to claim.
    lender = SimpleNamespace(__array_interface__=out.__array_interface__, owned=out)
    tally = np.zeros(FLAGGED + 1, np.int64)
    started = threads.start(helpers, run, np.asarray(lender), tally, False)
    if not run(out, tally, True):
        threads.finish(started)
    del lender.owned
    return bool(tally[FLAGGED])
