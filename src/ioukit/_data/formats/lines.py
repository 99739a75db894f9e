"""Lines of a word and some numbers, as many formats have them, however they were saved."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ioukit._data import files
from ioukit._data.catalog import Catalog, Column
from ioukit._data.problems import DataError, counted, quoted, some
from ioukit._data.request import Request

Array = Any
Row = tuple[str, list[float]]
_LINES_PER_BATCH = 50_000


def number_or_none(field: str) -> float | None:
    """A comma inside a field is a decimal mark."""
    try:
        return None if "_" in field else float(field.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def fields(line: str) -> list[str]:
    """Split at semicolons, or else at white space if that gives a row, or else at commas."""
    if ";" in line:
        parts = line.split(";")
    elif len(parts := line.replace(", ", " ").split()) < 5:
        parts = line.split(",") if "," in line else parts
    row = [part.strip().strip('"') for part in parts]
    while row and not row[-1]:
        row.pop()
    return row


class Lines(NamedTuple):
    words: Column
    numbers: Array
    file: Array
    """For each row, the index of its file."""
    locate: Callable[[int], str]


def word_first(row: list[str], count: int) -> Row | None:
    """The word, which may hold spaces, and the last `count` fields as numbers."""
    numbers = [number for field in row[-count:] if (number := number_or_none(field)) is not None]
    word = row[:-count]
    written = "".join(row[-count:])  # With both marks in a line, one may separate thousands.
    if len(numbers) < count or not "".join(word) or ("," in written and "." in written):
        return None
    if len(word) > 1 and (
        number_or_none(word[0]) is not None
        or any(re.fullmatch(r"-?\d*[.,]\d+", part) for part in word)
    ):
        return None
    return " ".join(word), numbers


def _is_title(row: list[str]) -> bool:
    return sum(number_or_none(field) is not None for field in row) <= 1


def data_rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """The number and fields of each line, without blank ones, comments and titles at the top."""
    started = False
    for number, line in enumerate(files.read_text(path, files.MOST_BYTES).splitlines(), 1):
        row = [] if line.lstrip().startswith("#") else fields(line)
        started = started or not _is_title(row)
        if row and started:
            yield number, row


def _careful(
    paths: list[str], batch: range, parse: Callable[[list[str]], Row | None], expected: str
) -> tuple[list[str], list[list[float]], list[int]]:
    words, numbers, counts = [], [], []
    for index in batch:
        counts.append(0)
        for number, row in data_rows(paths[index]):
            parsed = parse(row)
            if parsed is None:
                raise DataError(
                    f"{paths[index]}, line {number}: {quoted(' '.join(row))} must be {expected}"
                )
            words.append(parsed[0])
            numbers.append(parsed[1])
            counts[-1] += 1
    return words, numbers, counts


def _batches(paths: list[str]) -> Iterator[tuple[range, list[str], list[int]]]:
    """Runs of files, with all their lines that are not blank, and how many each file has."""
    start, lines, counts = 0, [], []
    for index, path in enumerate(paths):
        own = [
            line for line in files.read_text(path, files.MOST_BYTES).splitlines() if line.strip()
        ]
        lines += own
        counts.append(len(own))
        if len(lines) >= _LINES_PER_BATCH or index + 1 == len(paths):
            logging.getLogger("ioukit").debug("Reading file %d of %d", index + 1, len(paths))
            yield range(start, index + 1), lines, counts
            start, lines, counts = index + 1, [], []


def in_bulk(lines: list[str], count: int, delimiter: str | None = None) -> tuple[list[str], Array]:
    """The words and numbers of lines that each have a word and `count` numbers, or `ValueError`."""
    layout = [("word", object), ("numbers", float, (count,))]
    table = np.loadtxt(lines, layout, comments=None, delimiter=delimiter, ndmin=1)
    words = table["word"].tolist()
    if any(not word or word[0] in '#"' or word[-1] in ",;" for word in set(words)):
        raise ValueError
    return words, table["numbers"].copy()


def read_lines(
    paths: list[str],
    count: int,
    expected: str,
    request: Request,
    parse: Callable[[list[str]], Row | None] | None = None,
    plain: bool = True,
    bulk: Callable[[list[str], int], tuple[list[str], Array]] | None = None,
) -> Lines:
    """The rows of all files. `plain` lines, a word and `count` numbers, are parsed in bulk.

    Other lines may bring a `bulk` parser of their own. Where that fails, `parse` takes each line.
    """
    bulk = in_bulk if plain else bulk
    code_of: dict[str, int] = {}
    codes, numbers, counts, skipped = [np.empty(0, np.int32)], [np.empty((0, count))], [], []
    for batch, lines, own_counts in _batches(paths):
        values: Array
        try:
            if not (bulk and lines):
                raise ValueError
            words, values = bulk(lines, count)
        except ValueError:
            written = own_counts
            words, values, own_counts = _careful(
                paths, batch, parse or (lambda row: word_first(row, count)), expected
            )
            skipped += [
                paths[index]
                for index, before, after in zip(batch, written, own_counts, strict=True)
                if before > after
            ]
        for word in dict.fromkeys(words):
            code_of.setdefault(word, len(code_of))
        codes.append(np.fromiter(map(code_of.__getitem__, words), np.int32, len(words)))
        numbers.append(np.reshape(values, (-1, count)))
        counts += own_counts
    if skipped and plain:
        request.note(
            "skipped_lines",
            f"Titles or comments were skipped in {counted(len(skipped), 'file')} "
            f"({some(skipped, 2)}).",
        )
    file = np.repeat(np.arange(len(paths), dtype=np.int32), counts)

    def locate(row: int) -> str:
        path, within = paths[file[row]], row - int(np.searchsorted(file, file[row]))
        return f"{path}, line {[number for number, _ in data_rows(path)][within]}"

    return Lines(
        Column(np.concatenate(codes), Catalog(list(code_of))), np.concatenate(numbers), file, locate
    )
