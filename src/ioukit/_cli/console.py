"""What commands share: the progress line, findings, and output files."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from ioukit._data.problems import Finding, printable
from ioukit._report.files import write_whole

OUTPUT = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)
json_option = click.option(
    "--json",
    "json_path",
    type=OUTPUT,
    metavar="FILE|-",
    help="Write the result as JSON; - is standard output.",
)
report_option = click.option(
    "--report",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Write an HTML report.",
)


class _StatusLine(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage())[: shutil.get_terminal_size().columns - 1]
        click.echo(f"\r{text}\x1b[K", nl=False, err=True)


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Shows what the library is doing on one line of a terminal, and nothing in a pipe."""
    if not sys.stderr.isatty():
        yield
        return
    logger, line = logging.getLogger("ioukit"), _StatusLine()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(line)
    try:
        yield
    finally:
        logger.removeHandler(line)
        click.echo("\r\x1b[K", nl=False, err=True)


def tell(findings: Iterable[Finding]) -> None:
    for finding in findings:
        label = click.style(f"[{finding.code}]", fg="yellow")
        click.echo(f"{label} {printable(finding.message)}", err=True)


def _is_earlier_output(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(20).lower().startswith((b'{\n  "schema":', b"<!doctype html"))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Any] = ()) -> None:
    """Refuse, ahead of the work, an output that cannot be written or would replace an input."""
    taken = [Path(path) for path in inputs if isinstance(path, str | Path)]
    for path in outputs:
        if path is None or str(path) == "-":
            continue
        if not path.parent.is_dir():
            raise click.UsageError(f"cannot write {path}: the folder {path.parent} does not exist")
        if any(os.path.realpath(path) == os.path.realpath(other) for other in taken):
            raise click.UsageError(f"writing {path} would replace another file of this command")
        inside = any(path.resolve().is_relative_to(other.resolve()) for other in taken)
        if inside and path.is_file() and not _is_earlier_output(path):
            raise click.UsageError(f"writing {path} would replace a file of an input folder")
        taken.append(path)


def deliver(text: str, content: dict[str, Any], json_path: Path | None) -> None:
    """Print `text`, unless the JSON goes to standard output, which then holds nothing else."""
    if json_path is not None:
        encoded = json.dumps(content, indent=2, allow_nan=False)
        if str(json_path) == "-":
            text = encoded
        else:
            write_whole(json_path, f"{encoded}\n".encode())
    click.echo(text)
