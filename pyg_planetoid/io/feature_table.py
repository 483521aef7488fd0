"""Feature columns as a matrix, by an encoding that can be saved and applied to other rows.

An encoding is JSON: ``{"columns": [...]}``, where each column has a ``name`` and a ``kind``.

- A ``number`` stands as it is; ``fill``, the median, stands in for an empty cell.
- A ``category`` has one feature for each of its ``values``.
- A ``text`` has one feature for each of its ``values``, which are words. It is weighted by
  tf-idf, with the inverse document frequencies in ``weights``.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from pyg_planetoid.io.cells import parse_numbers
from pyg_planetoid.io.feature_matrix import Block, Entries, feature_matrix
from pyg_planetoid.io.header import fold
from pyg_planetoid.io.node_rows import NodeRows
from pyg_planetoid.io.table import Table, preview, warn

KINDS = ("number", "category", "text", "ignore")
MAX_VALUES = 50_000


def learn_features(
    rows: NodeRows, columns: list[int], column_types: dict[str, str], num_nodes: int
) -> tuple[Tensor, dict[str, Any]]:
    """Returns the features of all nodes, and the encoding that gave them."""
    table, titles = rows.table, rows.table.titles
    if unknown := set(column_types.values()) - set(KINDS):
        raise ValueError(f"'column_types' holds {unknown.pop()!r}; choose {', '.join(KINDS)}")
    kinds = {table.find(name): kind for name, kind in column_types.items()}
    if len(set(titles)) < len(titles):
        twice = next(title for title in titles if titles.count(title) > 1)
        raise ValueError(f"{table.path} has two columns called {twice!r}; rename one")

    specs, blocks = [], []
    for column in (column for column in columns if kinds.get(column) != "ignore"):
        numbers = (
            None if kinds.get(column, "number") != "number" else _numbers(table, column, kinds)
        )
        if numbers is not None:
            spec, block = _learn_number(numbers)
        else:
            spec, block = _learn_words(table.text(column), kinds.get(column))
        if _width(spec):
            specs.append({"name": titles[column], **spec})
            blocks.append(block)
        else:
            warn(f"{table.path}: column {titles[column]!r} is not used, since no value repeats")
    if not specs:
        raise ValueError(f"{table.path} has no column of features, only names and classes")
    return feature_matrix(rows, list(map(_width, specs)), blocks, num_nodes), {"columns": specs}


def apply_encoding(rows: NodeRows, encoding: dict[str, Any], num_nodes: int) -> Tensor:
    """Encodes another table in the same way. Its columns are matched by name."""
    table, specs = rows.table, encoding["columns"]
    place = {fold(title): column for column, title in enumerate(table.titles)}
    place |= {title: column for column, title in enumerate(table.titles)}
    columns = [place.get(spec["name"], place.get(fold(spec["name"]), -1)) for spec in specs]
    if missing := [spec["name"] for spec, c in zip(specs, columns, strict=True) if c < 0]:
        raise ValueError(
            f"{table.path} lacks columns that the model was trained on: {preview(missing)}; "
            f"it has {preview(table.titles)}"
        )
    if table.header is None and (unused := sorted(set(rows.others) - set(columns))):
        warn(
            f"{table.path} has no header, so its columns are matched by position, and column "
            f"{table.title(unused[0])} is not used"
        )

    blocks: list[Block] = []
    for spec, column in zip(specs, columns, strict=True):
        if spec["kind"] == "number":
            blocks.append(_filled(_numbers(table, column, {column: "number"}), spec))
            continue
        row, words = _words(table.text(column), spec["kind"])
        blocks.append(_word_entries(row, words, spec))
        if spec["kind"] == "category":
            seen = set(spec["values"])
            if new := [value for value in words.unique().to_pylist() if value not in seen]:
                warn(f"{table.path}: the model knows no {spec['name']!r} like {preview(new, 3)}")
    return feature_matrix(rows, list(map(_width, specs)), blocks, num_nodes)


def _numbers(table: Table, column: int, kinds: dict[int, str]) -> Any:
    """The column's values, or ``None`` if they are not meant as numbers."""
    cells = table.columns[column]
    if column not in kinds and len(cells) > 10_000:  # Parsing words as numbers is slow.
        sample = cells.take(np.arange(0, len(cells), len(cells) // 1000))
        if not parse_numbers(sample).numeric:
            return None
    numbers = parse_numbers(cells)
    if column not in kinds and not numbers.numeric:
        return None
    too_large = np.flatnonzero(np.abs(numbers.values) > np.finfo(np.float32).max)
    for rows, problem in (numbers.bad, numbers.problem), (too_large, "is too large"):
        if len(rows):
            cell, title = table.strings(column)[rows[0]].as_py(), table.title(column)
            raise table.error(
                rows[0],
                f"{cell!r} in column {title!r} {problem}; correct or empty the cell, or train with "
                "--column-type NAME=category, text or ignore (column_types= in Python)",
            )
    return numbers.values


def _learn_number(values: np.ndarray) -> tuple[dict[str, Any], Block]:
    known = np.sort(values[~np.isnan(values)])
    spec = {"kind": "number", "fill": float(known[len(known) // 2]) if len(known) else 0.0}
    return spec, _filled(values, spec)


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


def _words(cells: pa.Array, kind: str) -> tuple[np.ndarray, pa.Array]:
    """The words of the cells in lower case, and the row of each. A category is one word."""
    words, row = pc.utf8_lower(pc.utf8_normalize(cells, "NFKD")), np.arange(len(cells))
    if kind == "text":
        # Chinese and Japanese leave no spaces, so each character counts as a word.
        words = pc.replace_substring_regex(words, r"(\p{Han})", r" \1 ")
        lists = pc.split_pattern_regex(words, r"[^\pL\pM\pN]+")
        words, row = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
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
