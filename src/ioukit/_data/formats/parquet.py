"""Parquet tables, with the same column names as CSV."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ioukit._data import files
from ioukit._data.formats import columns
from ioukit._data.problems import DataError
from ioukit._data.request import Request


def read(path: Path, paths: list[str], request: Request) -> Any:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise DataError(
            f"{path} is a Parquet file, which needs one more package: pip install pyarrow"
        ) from None

    def column(index: int) -> Any:
        cells = file.read([headings[index]]).column(0)
        plain = pyarrow.types.is_integer(cells.type) or pyarrow.types.is_floating(cells.type)
        return cells.to_numpy() if plain and not cells.null_count else cells.to_pylist()

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            headings = file.schema_arrow.names
            files.check_size(f"{path}, unpacked,", 64 * file.metadata.num_rows)
            return columns.read(
                path, "parquet", headings, column, lambda row: f"{path}, row {row}", request
            )
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{path} is not a valid Parquet file: {error}") from None
