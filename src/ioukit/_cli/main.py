"""The command group, and the one place where failures become exit statuses."""

from __future__ import annotations

import _thread
import atexit
import errno
import gc
import io
import os
import sys
import threading
from typing import Any

import click

from ioukit import __version__
from ioukit._cli.comparison import compare
from ioukit._cli.evaluation import demo, evaluate
from ioukit._cli.pair import iou
from ioukit._cli.simulation import simulate
from ioukit._cli.warming import warm
from ioukit._data.problems import printable


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.unraisablehook = lambda _: None  # A half-finished compile complains as it is freed.
            click.echo("Interrupted", err=True)
            raise SystemExit(130) from None
        except (ValueError, MemoryError) as error:
            raise _Failure(printable(str(error)) or "out of memory") from None
        except OSError as error:
            if error.filename is None:  # Standard output is closed or full: do not flush it again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            if error.errno == errno.EPIPE:
                raise SystemExit(141) from None
            raise _Failure(
                printable(f"cannot write {error.filename or 'the output'}: {error.strerror}")
            ) from None


@click.group(
    cls=_Commands,
    commands=[compare, demo, evaluate, iou, simulate, warm],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=(
        "\b\nExamples:\n  ioukit demo\n  ioukit evaluate instances_val2017.json detections.json\n "
        " ioukit iou 0,0,2,2 1,1,3,3"
    ),
)
@click.version_option(__version__, prog_name="ioukit")
def cli() -> None:
    """Score predicted boxes against ground truth with the IoU family.

    Exit status: 0 done, 1 below --fail-under, 2 bad arguments or input.
    """


def _interrupt_again(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback, and compiling a kernel runs many."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    sys.unraisablehook = _interrupt_again
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Class names may be in any script.
    # A command makes many objects and few cycles, so collecting would only cost time, at exit too.
    gc.disable()
    atexit.register(gc.freeze)
    cli(prog_name="ioukit")
