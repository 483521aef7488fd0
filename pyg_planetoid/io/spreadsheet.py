"""Delimited text files, and CSV files that a spreadsheet opens safely."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import bytes_of, is_number

_FORMULA, _QUOTED = r"^[=+@\t\r-]", r'[",\r\n]'
_BLOCK_CELLS = 2**17


def write_csv(path: Path, header: Iterable[str], columns: Sequence[Any]) -> None:
    """A column that is a list holds the user's text, which stays text. Arrays stand as they are."""
    cells = [_as_text(column) if isinstance(column, list) else column for column in columns]
    write_delimited(path, ",".join(map(_escape, header)), cells, ",")


def write_delimited(path: Path, first_line: str, columns: Sequence[Any], separator: str) -> None:
    """Formats blocks of rows on all threads. A NumPy matrix stands for each of its columns."""
    size = 1 + _BLOCK_CELLS // sum(np.size(column[:1]) or 1 for column in columns)

    def lines(first: int) -> memoryview:
        cells = [_strings(column[first : first + size], separator) for column in columns]
        cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n")
        return bytes_of(pc.binary_join_element_wise(*cells, separator))[1].data

    with path.open("wb") as file, ThreadPoolExecutor(pa.cpu_count()) as pool:
        file.write(f"{first_line}\n".encode())
        file.writelines(pool.map(lines, range(0, len(columns[0]), size)))


def _strings(cells: Any, separator: str) -> pa.Array:
    if isinstance(cells, np.ndarray) and cells.ndim == 2:
        bounds = np.arange(len(cells) + 1) * cells.shape[1]
        rows = pa.ListArray.from_arrays(bounds, _strings(cells.ravel(), separator))
        return pc.binary_join(rows, separator)
    return (cells if isinstance(cells, pa.Array) else pa.array(cells)).cast(pa.string())


def _as_text(names: list[str]) -> pa.Array:
    cells = pa.array(names, pa.large_string())
    special = pc.match_substring_regex(cells, f"{_FORMULA}|{_QUOTED}")
    escaped = pa.array(map(_escape, cells.filter(special).to_pylist()), cells.type)
    return pc.replace_with_mask(cells, special, escaped)


def _escape(name: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run, and quotes around separators."""
    if re.match(_FORMULA, name) and not is_number(name):
        name = f"'{name}"
    return '"' + name.replace('"', '""') + '"' if re.search(_QUOTED, name) else name
