"""The edges in a table."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from pyg_planetoid.io.cells import bytes_of, parse_numbers
from pyg_planetoid.io.header import SOURCE, TARGET, WEIGHT, columns_called, names_ends
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.table import Table, warn

_IGNORE = "ignore the weights with --no-weights (weighted=False in Python)"
_ARROW = re.compile(r"<?(-+|=)>?|[–—→↔]")
_TIME = re.compile(r"\d{4}-\d|\d{9}")
_TOTAL = re.compile(r"((grand )?totals?|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class EdgeList:
    """Edges as a file lists them.

    Attributes:
        ends: ``[2, E]`` positions in ``names``.
    """

    ends: np.ndarray
    weight: np.ndarray | None
    names: pa.Array


def read_edge_list(
    table: Table, *, directed: bool, weighted: bool, weight_column: str | None
) -> EdgeList:
    _refuse_matrix(table)
    source, target = _end_columns(table)
    cells = pa.chunked_array(table.strings(source).chunks + table.strings(target).chunks, "string")
    numbers, names = number_names(cells)
    edges = EdgeList(numbers.reshape(2, -1), None, names)
    check_names(table, edges.ends, names, "an edge needs two nodes, but a name is missing")
    _check_header(table, edges, source, target)
    _check_sides(table, edges, target)
    refuse_totals(table, edges.ends, names)
    if weighted and (column := _weight_column(table, weight_column, {source, target})) is not None:
        edges = replace(edges, weight=_weights(table, column))

    if directed and (kinds := columns_called(table.header, ["type"])):  # As in Gephi.
        both = pc.equal(pc.utf8_lower(table.text(kinds[0])), "undirected")
        back = both.to_numpy(zero_copy_only=False) & (edges.ends[0] != edges.ends[1])
        weight = None if edges.weight is None else np.r_[edges.weight, edges.weight[back]]
        edges = EdgeList(np.hstack([edges.ends, edges.ends[::-1, back]]), weight, names)
    return edges


def check_names(table: Table, numbers: np.ndarray, names: pa.Array, if_empty: str) -> None:
    """Refuses names that are empty or span lines. ``numbers`` has a column for each row."""
    bounds, data = bytes_of(names)
    problems = {if_empty: np.flatnonzero(bounds[1:] == bounds[:-1])}
    if data.min(initial=255) <= ord("\n"):
        breaks = np.searchsorted(bounds - bounds[0], np.flatnonzero(data == ord("\n")), "right")
        problems["a name runs over the end of the line; is a quote astray?"] = breaks - 1
    for message, found in problems.items():
        if len(found):
            raise table.error((np.atleast_2d(numbers) == found[0]).any(axis=0).argmax(), message)


def refuse_totals(table: Table, numbers: np.ndarray, names: pa.Array) -> None:
    """Refuses a last row that starts with a word like Total, which no other row has."""
    for last in numbers[0, -1:]:
        if _TOTAL.fullmatch(names[last].as_py()) and (numbers == last).sum() == 1:
            message = "this looks like a row of totals; remove it, or move it up if it is not"
            raise table.error(len(table) - 1, message)


def _refuse_matrix(table: Table) -> None:
    if len(table) > 2 and len(table.columns) - len(table) in (0, 1):
        diagonal = [str(column[row]) for row, column in enumerate(table.columns[-len(table) :])]
        if all(re.fullmatch(r"\s*0[.,]?0*(e\+00)?\s*", cell) for cell in diagonal[1:]):
            raise ValueError(
                f"{table.path} looks like an adjacency matrix; list one edge in each row, or "
                "save the matrix with scipy.sparse.save_npz"
            )


def _end_columns(table: Table) -> tuple[int, int]:
    sources, targets = (columns_called(table.header, words) for words in (SOURCE, TARGET))
    if sources and targets:
        return sources[0], targets[0]
    weights = columns_called(table.header, WEIGHT)
    free = [column for column in range(len(table.columns)) if column not in weights]
    if table.header and not table.header[0] and len(free) > 2:  # pandas' row numbers.
        free = free[1:]
    if len(free) > 2 and all(_ARROW.fullmatch(str(cell)) for cell in table.columns[free[1]][:100]):
        del free[1]
    if len(free) < 2:
        raise ValueError(
            f"{table.path} needs two columns of node names, source and target, with commas, "
            "semicolons, tabs or spaces between them"
        )
    if table.header and len(free) > 2:
        ends = " and ".join(repr(table.title(column)) for column in free[:2])
        warn(f"{table.path}: no columns are called source and target, so {ends} stand in")
    return free[0], free[1]


def _check_header(table: Table, edges: EdgeList, source: int, target: int) -> None:
    """Looks for a header that has passed for an edge."""
    if table.header:
        first, second = (pc.index(edges.names, table.header[c]).as_py() for c in (source, target))
        if first >= 0 and len(
            rows := np.flatnonzero(np.equal(edges.ends.T, [first, second]).all(1))
        ):
            raise table.error(rows[0], "the header stands here again; remove it")
    elif len(table) > 4:
        pair = edges.names.take(edges.ends[:, 0]).to_pylist()
        if all(name[0].isalpha() for name in pair) and not any(
            (edges.ends[:, 1:] == end).any() for end in edges.ends[:, 0]
        ):
            warn(
                f"{table.path}, {table.place(0)}: took {pair[0]!r} and {pair[1]!r} for nodes; if "
                "this is the header, call the columns source and target"
            )


def _check_sides(table: Table, edges: EdgeList, target: int) -> None:
    """Where no name is in both columns, the graph is bipartite or the rows are split wrongly."""
    if len(table) < 5 or names_ends(table.header or []):
        return
    if edges.ends[1].min() <= edges.ends[0].max():  # The sources are numbered first.
        return
    first = " to ".join(map(repr, edges.names.take(edges.ends[:, 0]).to_pylist()))
    for column in range(target + 1, len(table.columns))[:1]:
        is_text = not parse_numbers(table.columns[column][:1000]).numeric
        if is_text and pc.mean(pc.is_in(table.text(column), edges.names)).as_py() > 0.5:
            raise table.error(
                0,
                f"is this an edge from {first}? Column {table.title(column)!r} holds nodes too; "
                "give the file a header that calls two columns source and target",
            )
    warn(f"{table.path}: no node is both a source and a target; the first edge is from {first}")


def _weight_column(table: Table, name: str | None, ends: set[int]) -> int | None:
    if name is not None:
        return table.find(name)
    if called := columns_called(table.header, WEIGHT):
        return called[0]
    others = list(range(max(ends) + 1, len(table.columns)))
    numeric = [c for c in others if parse_numbers(table.columns[c][:1000]).numeric]
    found = None
    if table.header is None and numeric and numeric[0] == others[0]:
        is_time = all(_TIME.match(str(cell).strip()) for cell in table.columns[others[0]][:100])
        found = None if is_time else others.pop(0)
    if unused := numeric if table.header else others:
        warn(
            f"{table.path}: column {table.title(unused[0])!r} is not used; if it holds weights, "
            "name it with --weight-column (weight_column= in Python)"
        )
    return found


def _weights(table: Table, column: int) -> np.ndarray:
    numbers = parse_numbers(table.columns[column])
    values = numbers.values
    for rows, problem in [
        (numbers.bad, f"{numbers.problem}; write it like 1234.5"),
        (np.flatnonzero(np.isnan(values)), "is not a number; fill it in"),
        (np.flatnonzero(values < 0), "is negative; drop such edges"),
        (np.flatnonzero(values > torch.finfo().max), "is too large; scale the weights down"),
    ]:
        if len(rows):
            cell = table.strings(column)[rows[0]].as_py()
            raise table.error(rows[0], f"the weight {cell!r} {problem}, or {_IGNORE}")
    return values
