"""Feature columns as a matrix, by an encoding that can be saved and applied to other rows.

An encoding is JSON: ``{"columns": [...]}``, where each column has a ``name`` and a ``kind``.

- A ``number`` stands as it is; ``fill``, the median or 0 for a flag, stands in for an empty cell.
  Its ``style`` says how to read ``03/04/2024`` or ``1,234``, where the first table has settled
  that. ``date`` is true if it counts days since 1970.
- A ``category`` has one feature for each of its ``values``.
- A ``text`` has one feature for each of its ``values``, which are words. It is weighted by
  tf-idf, with the inverse document frequencies in ``weights``.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from pyg_planetoid.io.cells import STYLES, Numbers, decimal_style, fold, parse_numbers
from pyg_planetoid.io.edges.ends import used
from pyg_planetoid.io.nodes.feature_matrix import Block, Entries, feature_matrix
from pyg_planetoid.io.nodes.node_rows import NodeRows
from pyg_planetoid.io.table import Table, preview, warn

KINDS = ("number", "category", "text", "ignore", *STYLES)
MAX_VALUES = 50_000
_DAYS_TO_2052 = 30_000


def learn_features(
    rows: NodeRows,
    column_types: dict[str, str],
    num_nodes: int,
    leaks: Callable[[Any], bool] | None,
) -> tuple[Tensor, dict[str, Any]] | None:
    """Returns the features of all nodes and the encoding that gave them, if any column is of use.

    Args:
        column_types: The kinds that the user has given, by folded title.
        leaks: Tells from a column's numbers or text whether it gives the labels away.
    """
    table, specs, blocks, leaking, useless = rows.table, [], [], [], []
    decimal = decimal_style(table.columns)
    for column, title in enumerate(table.titles):
        given = column_types.get(fold(title), column_types.get(fold(title).rpartition("[")[0]))
        kind = given or table.kinds.get(title)
        if kind == "ignore":
            continue
        numbers = None if kind in ("category", "text") else _numbers(table, column, kind, decimal)
        cells = table.text(column) if numbers is None else numbers.values
        if leaks and not given and leaks(cells):
            leaking.append(title)
            continue
        spec, block = _learn_words(cells, kind) if numbers is None else _learn_number(numbers)
        if _width(spec) and (numbers is None or not np.isnan(cells).all()):
            specs.append({"name": title, **spec})
            blocks.append(block)
        else:
            useless.append(title)
    if leaking:
        warn(
            f"{table.origin}: left out {preview(leaking)}, filled only or mostly on the labelled "
            "nodes, which would make the model look better than it is; --column-type NAME=KIND "
            "(column_types= in Python) keeps a column"
        )
    if useless:
        warn(f"{table.origin}: column {preview(useless)} is not used, since no value repeats")
    if not specs and leaking:
        return None
    if not specs:
        raise ValueError(f"{table.origin} has no column of features, only names and classes")
    return _matrix(rows, specs, blocks, num_nodes), {"columns": specs}


def apply_encoding(rows: NodeRows, encoding: dict[str, Any], num_nodes: int) -> Tensor:
    """Encodes another table in the same way. Its columns are matched by name."""
    table, specs = rows.table, encoding["columns"]
    place = {fold(title): column for column, title in enumerate(table.titles)}
    place |= {title: column for column, title in enumerate(table.titles)}
    columns = [place.get(spec["name"], place.get(fold(spec["name"]), -1)) for spec in specs]
    if missing := [spec["name"] for spec, c in zip(specs, columns, strict=True) if c < 0]:
        raise ValueError(
            f"{table.origin} lacks columns that the model was trained on: {preview(missing)}; "
            f"it has {preview(table.titles)}"
        )
    vectors = {spec["name"].rpartition("[")[0] for spec in specs if spec["name"][-1:] == "]"}
    for column in sorted(set(range(len(table.columns))) - set(columns)):
        if (name := table.title(column).rpartition("[")[0]) and name in vectors:
            raise ValueError(f"{table.origin}: the lists in {name!r} are longer than the model's")

    blocks: list[Block] = []
    decimal = decimal_style(table.columns)
    for spec, column in zip(specs, columns, strict=True):
        if spec["kind"] == "number":
            numbers = _numbers(table, column, spec.get("style", "number"), decimal)
            _check_dates(table, column, numbers, spec)
            blocks.append(_filled(numbers.values, spec))
            continue
        row, words = _words(table.text(column), spec["kind"], spec["values"])
        blocks.append(_word_entries(row, words, spec))
        if spec["kind"] == "category":
            seen = set(spec["values"])
            if new := [value for value in words.unique().to_pylist() if value not in seen]:
                warn(f"{table.origin}: the model knows no {spec['name']!r} like {preview(new, 3)}")
    return _matrix(rows, specs, blocks, num_nodes)


def _matrix(rows: NodeRows, specs: list[Any], blocks: list[Block], num_nodes: int) -> Tensor:
    """A node without a row gets that of empty cells, since a year of 0 would be an outlier."""
    nodes = rows.nodes
    if absent := num_nodes - len(nodes):
        warn(f"{rows.table.origin} has no row for {absent:,} node(s), whose cells count as empty")
        if any(spec.get("fill") for spec in specs):
            nodes = np.r_[nodes, np.flatnonzero(~used(nodes, num_nodes))]
            for at, spec in enumerate(specs):
                if "fill" in spec:
                    blocks[at] = np.r_[blocks[at], np.full(absent, spec["fill"], np.float32)]
    return feature_matrix(nodes, list(map(_width, specs)), blocks, num_nodes)


def _check_dates(table: Table, column: int, numbers: Numbers, spec: dict[str, Any]) -> None:
    """A spreadsheet saves a date without its format as a count of days since 1900 or 1904."""
    if numbers.are_dates == spec.get("date", False):
        return
    if spec.get("date") or spec["fill"] > _DAYS_TO_2052:
        now, then = ("dates", "plain numbers") if numbers.are_dates else ("plain numbers", "dates")
        for row in np.flatnonzero(~np.isnan(numbers.values))[:1]:
            raise table.error(
                row,
                f"column {table.title(column)!r} holds {now}, such as {table.cell(row, column)!r}, "
                f"but the model was trained on {then}; give the column the same format as then",
            )


def _numbers(table: Table, column: int, kind: str | None, decimal: str | None) -> Any:
    """The column's ``Numbers``; or ``None`` if they are not meant so, and no ``kind`` says so."""
    cells = table.columns[column]
    if kind is None and len(cells) > 10_000:  # Parsing words as numbers is slow.
        sample = cells.take(np.arange(0, len(cells), len(cells) // 1000))
        if not parse_numbers(sample).numeric:
            return None
    numbers = parse_numbers(cells, kind if kind in STYLES else decimal)
    if kind is None and not numbers.numeric:
        return None
    too_large = np.flatnonzero(np.abs(numbers.values) > np.finfo(np.float32).max)
    kinds = " or ".join(numbers.settled_by) or "category, text or ignore"
    for rows, problem in (numbers.bad, numbers.problem), (too_large, "is too large"):
        if len(rows):
            raise table.error(
                rows[0],
                f"{table.cell(rows[0], column)!r} in column {table.title(column)!r} {problem}; "
                f"correct or empty the cell, or train with --column-type NAME={kinds} "
                "(column_types= in Python)",
            )
    return replace(numbers, style=numbers.style or kind) if kind in STYLES else numbers


def _learn_number(numbers: Numbers) -> tuple[dict[str, Any], Block]:
    values = numbers.values
    known = np.sort(values[~np.isnan(values)])
    is_flag = (known == 1).all()
    spec = {"kind": "number", "fill": 0.0 if is_flag else float(known[len(known) // 2])}
    spec |= {"date": True} if numbers.are_dates else {}
    return spec | ({"style": numbers.style} if numbers.style else {}), _filled(values, spec)


def _filled(values: np.ndarray, spec: dict[str, Any]) -> np.ndarray:
    column = values.astype(np.float32)
    column[np.isnan(column)] = spec["fill"]
    return column


def _learn_words(cells: pa.Array, kind: str | None) -> tuple[dict[str, Any], Block]:
    if kind is None:
        row, _ = _words(distinct := cells.unique(), "text")
        varied = len(distinct) > min(len(cells) / 2, 1000) and len(row) > 1.5 * len(distinct)
        kind = "text" if varied or len(row) > 4 * len(distinct) else "category"
    row, words = _words(cells, kind)
    coded = words.dictionary_encode()
    pairs, _ = np.unique(row * len(coded.dictionary) + coded.indices.to_numpy(), return_counts=True)
    counts = np.bincount(pairs % max(len(coded.dictionary), 1))
    # What one node alone has says nothing about another; but a small table has little else.
    kept = np.argsort(-counts, kind="stable")[:MAX_VALUES]
    kept = kept[counts[kept] > (len(cells) >= 100)]
    kept = kept[pc.sort_indices(coded.dictionary.take(kept)).to_numpy()]
    spec = {"kind": kind, "values": coded.dictionary.take(kept).to_pylist()}
    if kind == "text":
        spec["weights"] = (1 + np.log((1 + len(cells)) / (1 + counts[kept]))).round(4).tolist()
    return spec, _word_entries(row, words, spec)


def _words(cells: pa.Array, kind: str, values: Any = None) -> tuple[np.ndarray, pa.Array]:
    """The words of the cells in lower case, and the row of each. A category is one word.

    It goes without a period at its end where other cells, or a model's ``values``, have it so.
    """
    words, row = pc.utf8_lower(pc.utf8_normalize(cells, "NFKD")), np.arange(len(cells))
    if kind == "text":
        # Chinese and Japanese leave no spaces, so each character counts as a word.
        words = pc.replace_substring_regex(words, r"(\p{Han})", r" \1 ")
        lists = pc.split_pattern_regex(words, r"[^\pL\pM\pN]+")
        words, row = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    elif pc.any(pc.ends_with(words, ".")).as_py():
        bare = pc.replace_substring_regex(words, r"(\pL)\.$", r"\1")
        known = words if values is None else pa.array(values, pa.string())
        if values is not None:
            bare = pc.if_else(pc.is_in(words, known), words, bare)
        words = pc.if_else(pc.is_in(bare, known), bare, words)
    filled = pc.not_equal(words, "")
    return row[filled.to_numpy(zero_copy_only=False)], words.filter(filled)


def _word_entries(row: np.ndarray, words: pa.Array, spec: dict[str, Any]) -> Entries:
    feature = pc.index_in(words, pa.array(spec["values"], pa.string())).fill_null(-1).to_numpy()
    width = max(_width(spec), 1)
    pairs, counts = np.unique((row * width + feature)[feature >= 0], return_counts=True)
    row, feature = np.divmod(pairs, width)
    values = 1 + np.log(counts)
    if spec["kind"] == "text":
        values *= np.array(spec["weights"])[feature]
        values /= np.sqrt(np.bincount(row, values**2))[row]
    return row, feature, values


def _width(spec: dict[str, Any]) -> int:
    return len(spec["values"]) if "values" in spec else 1
