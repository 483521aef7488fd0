"""A table from any kind of file, which can say where each of its rows came from."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import tidy
from pyg_planetoid.io.header import fold


class FileWarning(UserWarning):
    """Something in a user's file that could have been meant in another way."""


def warn(message: str) -> None:
    warnings.warn(message, FileWarning, stacklevel=2)


def preview(names: list[str], count: int = 8) -> str:
    """The first few of ``names``, for a message."""
    return ", ".join(map(repr, names[:count])) + (", ..." if len(names) > count else "")


@dataclass
class Table:
    """Columns of equal length. Those of a text file hold strings, with their padding still on.

    Attributes:
        header: The columns' names, or ``None`` if the file has none.
        place: Says where a row stands in the file. It may read the file again.
    """

    path: Path
    header: list[str] | None
    columns: list[pa.ChunkedArray]
    place: Callable[[int], str] = lambda row: f"row {row + 1}"

    @classmethod
    def from_arrow(cls, path: Path, table: Any) -> "Table":
        """A column of equally long lists, such as embeddings, becomes one column an entry."""
        columns = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            if not pa.types.is_nested(column.type):
                columns[name.removeprefix("__index_level_0__")] = column
                continue
            if not hasattr(column.type, "value_type"):
                raise ValueError(f"{path}: column {name!r} holds records; flatten or drop it")
            lengths = pc.list_value_length(column).unique().to_pylist()
            if len(lengths) != 1 or not lengths[0]:
                raise ValueError(f"{path}: the lists in column {name!r} differ in length")
            columns |= {f"{name}[{i}]": pc.list_element(column, i) for i in range(lengths[0])}
        # pandas stores its index last, and the names of nodes are looked for first.
        header = sorted(columns, key=bool)
        return cls(path, header, [columns[name] for name in header])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def title(self, column: int) -> str:
        """The column's name, or its number from 1."""
        return (self.header and self.header[column]) or str(column + 1)

    @property
    def titles(self) -> list[str]:
        return [self.title(column) for column in range(len(self.columns))]

    def find(self, name: str) -> int:
        """The column that a user calls ``name``."""
        for normal in (str, fold):
            titles = list(map(normal, self.titles))
            if normal(str(name)) in titles:
                return titles.index(normal(str(name)))
        raise ValueError(f"{self.path} has no column {name!r}; it has {preview(self.titles)}")

    def strings(self, column: int) -> pa.ChunkedArray:
        """The cells as they stand in the file."""
        cells = self.columns[column].cast(pa.string())
        return pc.fill_null(cells, "") if cells.null_count else cells

    def text(self, column: int) -> pa.Array:
        """The cells without their padding."""
        return tidy(self.strings(column).combine_chunks())

    def error(self, row: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, {self.place(int(row))}: {message}")
