"""A table from any source, which can say where each of its rows came from."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import fold, tidy, whole_numbers
from pyg_planetoid.io.header import is_numbered


class FileWarning(UserWarning):
    """Something in a user's file that was left out, or taken for something else."""


def warn(message: str) -> None:
    warnings.warn(message, FileWarning, stacklevel=2)


def tell(origin: str, reading: str, example: str) -> None:
    """Logs how a file was read. The command line prints it."""
    logging.getLogger("pyg_planetoid.io").info("%s: %s\n  %s", origin, reading, example)


def preview(names: list[str], count: int = 8) -> str:
    """The first few of ``names``, for a message."""
    return ", ".join(map(repr, names[:count])) + (", ..." if len(names) > count else "")


def ask(option: str) -> str:
    """An option's two names, for a message."""
    return f"--{option.replace('_', '-')} ({option}= in Python)"


@dataclass
class Table:
    """Columns of equal length. Those of a text file hold strings, with their padding still on.

    Attributes:
        origin: What messages call the table, such as its path.
        header: The columns' names, or ``None`` if the file has none.
        place: Says where a row stands in the file. It may read the file again.
        index: The column that the format itself marks as naming the rows.
        kinds: How the columns with these titles are best encoded, by their own type.
        is_text: Whether it was delimited text, where a header is a row like any other.
    """

    origin: str
    header: list[str] | None
    columns: list[pa.ChunkedArray]
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    index: int | None = None
    kinds: dict[str, str] = field(default_factory=dict)
    is_text: bool = False

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def title(self, column: int) -> str:
        """The column's name, or its number from 1."""
        return (self.header and self.header[column]) or str(column + 1)

    @property
    def titles(self) -> list[str]:
        return [self.title(column) for column in range(len(self.columns))]

    @property
    def content(self) -> range:
        """The columns after the row numbers or row names of pandas and R."""
        return range(int(bool(self.header and not self.header[0])), len(self.columns))

    @property
    def nameless(self) -> bool:
        return self.header is None or is_numbered(self.header[self.content.start :])

    def find(self, name: str) -> int | None:
        """The column that a user calls ``name``."""
        for normal in (str, fold):
            titles = list(map(normal, self.header or self.titles))
            if normal(name) in titles:
                return titles.index(normal(name))
        return None

    def strings(self, column: int) -> pa.ChunkedArray:
        """The cells as they stand in the file. A list stands as ``a;b``."""
        cells = self.columns[column]
        try:
            if pa.types.is_floating(cells.type):
                cells = _float_strings(cells)
            elif pa.types.is_boolean(cells.type):
                cells = pc.if_else(cells, "True", "False")
            elif pa.types.is_large_list(cells.type):
                cells = pc.binary_join(cells.cast(pa.list_(pa.string())), ";")
            cells = cells.cast(pa.string())
        except pa.ArrowException:
            raise ValueError(
                f"{self.origin}: column {self.title(column)!r} holds {cells.type}, which is "
                "neither text nor numbers; convert, flatten or drop it"
            ) from None
        return pc.fill_null(cells, "") if cells.null_count else cells

    def names(self, column: int) -> pa.ChunkedArray:
        """The cells as the names of nodes or classes, where ``7.0`` throughout means ``7``."""
        cells = self.columns[column]
        if pa.types.is_nested(cells.type):
            raise ValueError(
                f"{self.origin}: column {self.title(column)!r} holds lists or records, not names; "
                "give each name a row of its own"
            )
        if pa.types.is_floating(cells.type):
            largest = pc.max(pc.abs(cells)).as_py() or 0
            if largest > 2 ** (53 if cells.type == pa.float64() else 24):
                raise ValueError(
                    f"{self.origin}: column {self.title(column)!r} holds ids as floats, which have "
                    "lost their last digits; keep them as integers or text"
                )
        return whole_numbers(self.strings(column))

    def text(self, column: int) -> pa.Array:
        """The cells without their padding."""
        return tidy(self.strings(column).combine_chunks())

    def head(self, count: int) -> "Table":
        return replace(self, columns=[column[:count] for column in self.columns])

    def cell(self, row: int, column: int) -> str:
        one = replace(self, columns=[self.columns[column][int(row) : int(row) + 1]])
        return one.text(0)[0].as_py()

    def with_header(self) -> "Table":
        """The table with its first row as the header."""
        header = [self.cell(0, column) for column in range(len(self.columns))]
        columns = [column[1:] for column in self.columns]
        return replace(self, header=header, columns=columns, place=lambda row: self.place(row + 1))

    def describe(self, parts: dict[str, Sequence[int]]) -> str:
        """Which columns play which part."""
        named = (
            f"{part} {'column ' * (self.header is None)}{preview(list(map(self.title, at)), 6)}"
            for part, at in parts.items()
            if len(at)
        )
        size = f"{len(self):,} row{'s' * (len(self) != 1)}{', no header' * (self.header is None)}"
        return "; ".join([size, *named])

    def error(self, row: int, message: str) -> ValueError:
        return ValueError(f"{self.origin}, {self.place(int(row))}: {message}")


def find_in_each(tables: Sequence[Table], names: Sequence[str]) -> list[int | None]:
    """For each table the first of ``names`` that it has. Each name must stand in some table."""
    found = [[table.find(name) for table in tables] for name in names]
    for name, columns in zip(names, found, strict=True):
        if tables and all(column is None for column in columns):
            raise ValueError(
                "; ".join(
                    f"{table.origin} has no column {name!r}; it has {preview(table.titles)}"
                    for table in tables
                )
            )
    return [next((c[at] for c in found if c[at] is not None), None) for at in range(len(tables))]


def _float_strings(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow would write a whole number of 11 digits with an exponent."""
    cells = pc.if_else(pc.is_nan(cells), None, cells)
    whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
    integers = pc.if_else(whole, cells, None).cast(pa.int64())
    return pc.coalesce(integers.cast(pa.string()), cells.cast(pa.string()))
