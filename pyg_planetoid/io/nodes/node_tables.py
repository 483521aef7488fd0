"""The labels and features of one type of node, from the tables about it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import fold
from pyg_planetoid.io.header import names_nodes
from pyg_planetoid.io.nodes.feature_columns import feature_columns, join_tables
from pyg_planetoid.io.nodes.feature_table import KINDS, apply_encoding, learn_features
from pyg_planetoid.io.nodes.label_columns import LabelCells, ends_with_class
from pyg_planetoid.io.nodes.label_table import KnownLabels
from pyg_planetoid.io.nodes.leaks import LabelledOnly, class_copies
from pyg_planetoid.io.nodes.node_rows import BY_POSITION, NodeRows
from pyg_planetoid.io.options import Options
from pyg_planetoid.io.sources import Source
from pyg_planetoid.io.table import Table, find_in_each


class _Names:
    def __init__(self, names: Sequence[pa.Array]) -> None:
        self.names = pa.chunked_array(names, pa.string())

    def __contains__(self, name: object) -> bool:
        return pc.index(self.names, name).as_py() >= 0


def open_table(
    source: Source, nodes: Sequence[pa.Array], expected: Sequence[str], ragged: bool = False
) -> Table:
    """The names of ``nodes``, and those ``expected`` of columns, help to find the header."""
    if source.network:
        return source.network.nodes
    names = _Names(nodes)
    hashtags = bool(pc.any(pc.starts_with(names.names, "#")).as_py())
    return source.table(partial(names_nodes, expected=expected), names, hashtags, ragged)


def node_columns(tables: list[Table], options: Options) -> list[int | None]:
    """The column of names that the user has named in each table. 0 means the order of the rows."""
    by_position = "0" in options.node_column and all(t.find("0") is None for t in tables)
    names = [name for name in options.node_column if name != "0" or not by_position]
    found = find_in_each(tables, names)
    return [BY_POSITION if column is None and by_position else column for column in found]


def check_column_types(tables: list[Table], options: Options) -> None:
    if unknown := set(options.column_types.values()) - set(KINDS):
        raise ValueError(f"'column_types' holds {unknown.pop()!r}; choose {', '.join(KINDS)}")
    find_in_each(tables, [name for name in options.column_types if not name.endswith("]")])


def learned_features(
    parts: list[NodeRows],
    labels: list[LabelCells],
    known: KnownLabels | None,
    options: Options,
    num_nodes: int,
) -> tuple[Any, Any, NodeRows]:
    """``x``, its encoding and its table, without the columns that would give the labels away."""
    kinds = {fold(name): kind for name, kind in options.column_types.items()}
    whole = {name for name, kind in kinds.items() if kind != "number"}
    chosen = []
    for rows in parts:
        classes = [column for cells in labels if cells.rows is rows for column in cells.columns]
        if known and not classes:
            classes = class_copies(rows, known, labels[0].rows.table.title(labels[0].columns[0]))
        chosen.append(feature_columns(rows, [c for c in rows.others if c not in classes], whole))
    joined = join_tables(chosen, [rows.table.nameless for rows in parts])
    leaks = LabelledOnly(joined.nodes, known, num_nodes) if known else None
    x, encoding = learn_features(joined, kinds, num_nodes, leaks) or (None, None)
    return x, encoding, joined


def encoded_features(parts: list[NodeRows], encoding: Any, num_nodes: int) -> tuple[Any, NodeRows]:
    """``x`` by a model's ``encoding``, and its table. By default, columns are numbers."""
    specs = encoding["columns"] if encoding else []
    whole = {fold(spec["name"]) for spec in specs}
    wanted = whole | {name.rpartition("[")[0] for name in whole}
    chosen = []
    for rows in parts:
        table, columns = rows.table, rows.others
        if specs and len(parts) == 1:
            columns = [c for c in columns if fold(table.title(c)) in wanted] or columns
            _check_width(rows, columns)
        chosen.append(feature_columns(rows, columns, whole))
    joined = join_tables(chosen, [rows.table.nameless for rows in parts])
    numbers = [{"name": title, "kind": "number", "fill": 0} for title in joined.table.titles]
    return apply_encoding(joined, {"columns": specs or numbers}, num_nodes), joined


def _check_width(rows: NodeRows, columns: list[int]) -> None:
    """Only a last column of classes, as in ``cora.content``, shows that no column has moved."""
    extra = [column for column in rows.others if column not in columns]
    if (
        rows.table.header is None
        and extra
        and not ends_with_class(rows)
        and extra[-1] > columns[-1]
    ):
        raise ValueError(
            f"{rows.table.origin} has more columns than the model knows, and no header to say "
            f"which are its own; column {rows.table.title(extra[-1])} is one too many"
        )
