"""The feature columns of any number of tables, as one table with a row for each node."""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import fold, parse_numbers
from pyg_planetoid.io.nodes.node_rows import BY_POSITION, NodeRows
from pyg_planetoid.io.table import Table, ask, tell

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan"
_VECTOR = re.compile(
    rf"(\w*[\[({{]+)?\s*(({_NUMBER}|\.\.\.)([\s,;|]+|(?=[\])}}]|$)))+[\])}}]*", re.I
)


class FeatureCells:
    """The cells from which features were made, for people to read."""

    def __init__(self, rows: NodeRows, encoding: dict[str, Any]) -> None:
        table, names = rows.table, {fold(spec["name"]) for spec in encoding["columns"]}
        kept = [column for column, title in enumerate(table.titles) if fold(title) in names]
        self.titles = list(map(table.title, kept))
        self._columns, self._nodes = [table.columns[column] for column in kept], rows.nodes

    def take(self, nodes: np.ndarray) -> list[list[str]]:
        """For each title, the cells of ``nodes``. Those of a node without a row are empty."""
        place = np.full(max(self._nodes.max(), np.max(nodes, initial=0)) + 1, -1)
        place[self._nodes] = np.arange(len(self._nodes))
        rows = pa.array(place[nodes], mask=place[nodes] < 0)
        table = Table("", self.titles, [column.take(rows) for column in self._columns])
        return [table.text(column).to_pylist() for column in range(len(self.titles))]


def feature_columns(rows: NodeRows, columns: list[int], whole: Container[str]) -> NodeRows:
    """Only ``columns``, and a column for each entry of a vector.

    Args:
        whole: The folded titles of columns that stay as they are.
    """
    table = rows.table
    if np.bincount(rows.nodes).max() > 1:
        _, first = np.unique(rows.nodes, return_index=True)
        row = np.setdiff1d(np.arange(len(rows.nodes)), first, assume_unique=True)[0]
        raise table.error(
            row,
            f"node {rows.name(row)!r} already has a row of features; keep one, or if another "
            f"column holds the names, give {ask('node_column')}",
        )
    header, cells, kinds = [], [], dict(table.kinds)
    for column in columns:
        title = table.title(column)
        lists = None if fold(title) in whole else _number_lists(table, column)
        if lists is not None and (matrix := _matrix(table, column, lists)) is not None:
            header += [f"{title}[{at}]" for at in range(len(matrix))]
            cells += [pa.chunked_array([entry]) for entry in matrix]
            continue
        if lists is not None or pa.types.is_large_list(table.columns[column].type):
            kinds[title] = "text"
        header.append(title)
        cells.append(table.columns[column])
    for title, count in Counter(header).most_common(1):
        if count > 1:
            raise ValueError(f"{table.origin} has two columns called {title!r}; rename one")
    if columns:
        shown = (
            f"{table.title(c)} = {table.cell(0, c)[:30]!r}"
            for c in columns[:4]
            if _is_flat(table, c)
        )
        example = f"{table.place(0)}: {rows.name(0)!r} has {', '.join(shown)}"
        tell(
            table.origin,
            rows.describe({"features": columns}),
            example + ", ..." * (len(columns) > 4),
        )
    chosen = replace(table, header=header, columns=cells, index=None, kinds=kinds)
    return replace(rows, table=chosen, name_column=BY_POSITION)


def join_tables(parts: list[NodeRows], nameless: list[bool]) -> NodeRows:
    """Columns of one name go on below each other, and the others stand side by side."""
    if len(parts) == 1:
        return parts[0]
    nodes = np.unique(np.concatenate([part.nodes for part in parts]))
    names = max((part.names for part in parts), key=len)
    holders: dict[str, list[tuple[NodeRows, int]]] = {}
    titles: dict[str, str] = {}
    for at, part in enumerate(parts):
        # Numbers do not tell columns apart, so other facts about the same nodes get new ones.
        is_new = nameless[at] and any(np.isin(part.nodes, p.nodes).any() for p in parts[:at])
        for column, title in enumerate(part.table.titles):
            title = f"{title} of table {at + 1}" if is_new else title
            titles.setdefault(fold(title), title)
            holders.setdefault(fold(title), []).append((part, column))
    columns = [_joined(holder, nodes) for holder in holders.values()]
    origin = " and ".join(part.table.origin for part in parts)
    kinds = {title: kind for part in parts for title, kind in part.table.kinds.items()}
    table = Table(origin, list(titles.values()), columns, kinds=kinds)
    table.place = lambda row: f"node {names[nodes[row]].as_py()!r}"
    return NodeRows(table, BY_POSITION, nodes, names)


def _joined(holders: list[tuple[NodeRows, int]], nodes: np.ndarray) -> pa.ChunkedArray:
    pieces = [part.table.columns[column] for part, column in holders]
    if len({piece.type for piece in pieces}) > 1:
        pieces = [part.table.strings(column) for part, column in holders]
    cells = pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks])
    source, start = np.full(len(nodes), -1), 0
    for part, column in holders:
        at, filled = np.searchsorted(nodes, part.nodes), np.ones(len(part.nodes), bool)
        if len(holders) > 1:
            filled = np.array(pc.not_equal(part.table.text(column), ""))
        if len(twice := np.flatnonzero(filled & (source[at] >= 0))):
            both = Table("", None, [cells.take(source[at[twice]]), cells.take(start + twice)])
            for row in twice[np.array(pc.not_equal(both.text(0), both.text(1)))][:1]:
                raise part.table.error(
                    row,
                    f"node {part.name(row)!r} has another {part.table.title(column)!r} in "
                    f"{holders[0][0].table.origin}; keep one, or rename one of the columns",
                )
        source[at[filled]] = start + np.flatnonzero(filled)
        start += len(part.nodes)
    return cells.take(pa.array(source, mask=source < 0))


def _is_flat(table: Table, column: int) -> bool:
    kind = table.columns[column].type
    is_bytes = kind in (pa.binary(), pa.large_binary())
    return not (is_bytes or pa.types.is_nested(getattr(kind, "value_type", kind)))


def _number_lists(table: Table, column: int) -> pa.Array | None:
    """The numbers in each cell, if the cells hold several, as ``1,0,0`` or ``[0.5 1.5]``."""
    cells = table.columns[column]
    if pa.types.is_large_list(cells.type):
        kind = cells.type.value_type
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()
        return cells.combine_chunks() if is_number else None
    if cells.type != pa.string() or not re.search(r"\d[\s,;|]|^$", cells[0].as_py() or ""):
        return None
    text = table.text(column)
    sample = text.filter(pc.not_equal(text, ""))[:100]
    if 2 * sum(bool(_VECTOR.fullmatch(cell)) for cell in sample.to_pylist()) <= len(sample):
        return None
    if parse_numbers(pa.chunked_array([sample])).numeric:
        return None
    bare = pc.replace_substring_regex(text, r"^\w*[\[({]+\s*|[\s,;|]*[\])}]*$", "")
    is_empty = pc.is_in(pc.utf8_lower(bare), pa.array(["", "na", "nan", "null", "none"]))
    return pc.split_pattern_regex(pc.if_else(is_empty, None, bare), r"[\s,;|]+")


def _matrix(table: Table, column: int, lists: pa.Array) -> np.ndarray | None:
    """A row for each entry of the vectors. ``None`` for sets of ids, which differ in length."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    entries, rows = lists.flatten(), np.repeat(np.arange(len(lists)), lengths)
    way_out = "or give --column-type NAME=text or ignore (column_types= in Python)"
    title = repr(table.title(column))
    if not len(entries):
        return None
    numbers = parse_numbers(pa.chunked_array([entries]))
    for at in numbers.bad[:1]:
        cell = entries[at].as_py()
        raise table.error(
            int(rows[at]), f"{cell!r} in column {title} is no number; correct it, {way_out}"
        )
    width = np.bincount(lengths[lengths > 0]).argmax()
    if len(odd := np.flatnonzero((lengths != width) & (lengths > 0))):
        pairs = np.unique(np.stack([rows, numbers.values]), axis=1)
        if pairs.shape[1] == len(rows) and not (numbers.values % 1).any():
            return None
        raise table.error(
            odd[0],
            f"the lists in column {title} differ in length: {lengths[odd[0]]} numbers here, and "
            f"{width} elsewhere; correct it, {way_out}",
        )
    matrix = np.full((width, len(lists)), np.nan)
    matrix[:, lengths > 0] = numbers.values.reshape(-1, width).T
    return matrix
