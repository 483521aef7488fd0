"""Tables whose columns have types: Arrow, Parquet, pandas and Polars."""

import sys
import uuid
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.table import Table


def is_frame(value: Any) -> bool:
    is_table = hasattr(value, "__arrow_c_stream__") and hasattr(value, "schema")
    return is_table or is_instance(value, "pandas", "DataFrame", "Series")


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Like ``isinstance``, without importing a library that the user has not."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))


def frame_table(origin: str, frame: Any) -> Table:
    if is_instance(frame, "pandas", "Series"):
        if frame.index.nlevels > 1:  # Such as the sizes of groups of source and target.
            return frame_table(origin, frame.to_frame(frame.name or "weight"))
        frame = frame.to_frame("label" if frame.name is None else frame.name)
        return _table(origin, [("node", _from_pandas(frame.index))], _pandas_columns(frame))
    if is_instance(frame, "pandas", "DataFrame"):
        index = frame.index
        counts = index.names == [None] and np.array_equal(index, np.arange(len(index)))
        levels = [] if counts else map(index.get_level_values, range(index.nlevels))
        named = [("" if i.name is None else str(i.name), _from_pandas(i)) for i in levels]
        return _table(origin, named, _pandas_columns(frame))
    return arrow_table(origin, frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame))


def arrow_table(origin: str, table: pa.Table) -> Table:
    """pandas stores its index among the columns, or a range only in the metadata."""
    columns, index = list(zip(table.column_names, table.columns, strict=True)), []
    for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            name = "" if level.startswith("__index_level_") else level
            index += [(name, cells) for title, cells in columns if title == level]
            columns = [column for column in columns if column[0] != level]
            continue
        numbers = np.arange(level["start"], level["stop"], level["step"])
        if level["name"] is not None and len(numbers) != len(table):
            raise ValueError(
                f"{origin}: pandas has kept the index {level['name']!r} for {len(numbers):,} of "
                f"the {len(table):,} rows; write the table after reset_index()"
            )
        counts = (level["start"], level["step"]) == (0, 1)
        if level["name"] is not None or (not counts and len(numbers) == len(table)):
            index.append((str(level["name"] or ""), pa.array(numbers)))
    return _table(origin, index, columns)


def _table(origin: str, index: list[tuple[str, Any]], columns: list[tuple[str, Any]]) -> Table:
    """An index that repeats a column, as after ``set_index(drop=False)``, stands once."""
    titles = {name for name, _ in index}
    columns = index + [column for column in columns if column[0] not in titles]
    if not columns or not len(columns[0][1]):
        raise ValueError(f"{origin} has no rows of data")
    header = [name for name, _ in columns]
    chunked = [pa.chunked_array([c]) if isinstance(c, pa.Array) else c for _, c in columns]
    cells = list(map(_plain, chunked))
    coded = (pa.DictionaryType, pa.ExtensionType)  # The latter are pandas' intervals and periods.
    categories = (n for n, c in zip(header, chunked, strict=True) if isinstance(c.type, coded))
    names_rows = len(index) == 1 and (bool(header[0]) or cells[0].type == pa.string())
    kinds = dict.fromkeys(categories, "category")
    return Table(origin, header, cells, index=0 if names_rows else None, kinds=kinds)


def _pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    return [(str(name), _from_pandas(column)) for name, column in frame.items()]


def _from_pandas(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # Objects of several types.
        cells = zip(column, column.isna(), strict=True)
        return pa.array([None if empty else as_text(cell) for cell, empty in cells], pa.string())


def as_text(value: Any) -> str:
    """A Python object as a text file would hold it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and (value.is_integer() or value != value):
        return str(int(value)) if value == value else ""
    return "" if value is None else str(list(value) if isinstance(value, set) else value)


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as strings, numbers, times or large lists, which every Arrow function takes."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        parts = [_plain(pa.chunked_array([c.dictionary])).take(c.indices) for c in cells.chunks]
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks])
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(pa.chunked_array([c.storage for c in cells.chunks], kind.storage_type))
    if pa.types.is_struct(kind) and [part.name for part in kind] == ["left", "right"]:  # pd.cut
        left, right = (side.cast(pa.string()) for side in cells.flatten())
        return pc.binary_join_element_wise(left, right, " to ")
    if kind == pa.binary(16):
        return _strings([cell and str(uuid.UUID(bytes=cell)) for cell in cells.to_pylist()])
    if pa.types.is_string_view(kind):
        return _strings(cells.to_pylist())
    if kind in (pa.large_string(), pa.null(), pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):  # Bytes that are no text are refused if they are used.
            return cells.cast(pa.string())
    if pa.types.is_float16(kind):
        return pa.chunked_array([cells.to_numpy().astype(np.float32)])
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return cells.cast(pa.large_list(kind.value_type))
    return cells


def _strings(cells: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([cells], pa.string())
