"""Feature columns that give the answer away on the labelled nodes, and say nothing of the rest."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import fold, is_number
from pyg_planetoid.io.header import CLASS, columns_called, word
from pyg_planetoid.io.nodes.label_table import UNKNOWN, KnownLabels
from pyg_planetoid.io.nodes.node_rows import NodeRows
from pyg_planetoid.io.table import warn

_MARKS = pa.array(sorted(UNKNOWN))


def class_copies(rows: NodeRows, known: KnownLabels, title: str) -> list[int]:
    """The columns that hold the classes again.

    Args:
        title: What the column of classes is called in the table of labels.
    """
    _, row, at = np.intersect1d(rows.nodes, known.nodes, return_indices=True)
    row, classes = row[:200], [_as_label(known.class_names[c]) for c in known.classes[at[:200]]]
    # A column of small numbers can agree with a few labels by chance.
    suspects = [c for c in rows.others if not pa.types.is_struct(rows.table.columns[c].type)]
    if all(map(is_number, known.class_names)):
        called = columns_called(rows.table.header, [*CLASS, word(title)])
        suspects = [c for c in called if c in suspects] + suspects[-1:] * (len(row) >= 10)

    def agrees(column: int) -> bool:
        cells = rows.table.columns[column]
        first = zip(row[:4], classes, strict=False)
        if not any(_as_label(cells[r].as_py()) == c for r, c in first):
            return False
        found = map(_as_label, cells.take(row).to_pylist())
        return sum(a == b for a, b in zip(found, classes, strict=True)) > 0.8 * len(row)

    copies = [column for column in dict.fromkeys(suspects) if agrees(column)]
    for column in map(rows.table.title, copies):
        warn(f"{rows.table.origin}: column {column!r} is the class, not a feature")
    return copies


class LabelledOnly:
    """Tells the columns that are filled far more often on labelled nodes than on the others.

    A model that leans on one scores well on held-out labels, and fails on the nodes that matter.
    """

    def __init__(self, nodes: np.ndarray, known: KnownLabels, num_nodes: int) -> None:
        classes = np.full(num_nodes, -1)
        classes[known.nodes] = known.classes
        self._classes = classes[nodes]
        self._labelled, self._rest = np.flatnonzero(self._classes >= 0), self._classes < 0
        self._all = int((classes >= 0).sum()), int((classes < 0).sum())
        self._listed = len(self._labelled), int(self._rest.sum())

    def __call__(self, cells: np.ndarray | pa.Array) -> bool:
        """``cells`` are numbers with NaN for an empty cell, or text."""
        if isinstance(cells, np.ndarray):
            values, filled = cells, ~np.isnan(cells)
        else:
            values = cells.dictionary_encode().indices.to_numpy()
            filled = ~np.array(pc.is_in(pc.utf8_lower(cells), _MARKS))
        counts = int(filled[self._labelled].sum()), int(filled[self._rest].sum())
        if _is_skewed(counts, self._listed):
            return True
        # A node without a row has no value either; but a table may be about one kind of node.
        if _is_skewed(counts, self._all):
            return 10 * self._listed[1] < len(values) or self._tells_class(values, filled)
        # A stand-in such as 0 or -1 throughout the unlabelled rows.
        rest = values[self._rest & filled]
        if not len(rest) or (rest != rest[0]).any():
            return False
        differ = int((filled & (values != rest[0])).sum())
        return (self._listed[0] / len(values)) ** differ < 1e-5

    def _tells_class(self, values: np.ndarray, filled: np.ndarray) -> bool:
        rows = self._labelled[filled[self._labelled]]
        pairs = np.unique(np.stack([values[rows], self._classes[rows]]), axis=1)
        distinct = len(np.unique(pairs[0]))
        return 1 < distinct <= len(rows) / 3 and pairs.shape[1] <= distinct + len(rows) / 20


def _as_label(cell: Any) -> str:
    """pandas holds numbered classes as floats once one is missing."""
    return re.sub(r"(?<=\d)\.0+$", "", fold(str(cell)))


def _is_skewed(filled: tuple[int, int], totals: tuple[int, int]) -> bool:
    """Both pairs count labelled and unlabelled nodes."""
    if filled[0] < 2 or 2 * filled[1] * totals[0] >= filled[0] * totals[1]:
        return False
    is_plain = not filled[1] and filled[0] == totals[0] and totals[1] > 2
    return is_plain or _chance(filled, totals) < 1e-3


def _chance(filled: tuple[int, int], totals: tuple[int, int]) -> float:
    """That of so few filled cells among the unlabelled nodes, if labels were given at random."""
    from scipy.stats import hypergeom

    return float(hypergeom.cdf(filled[1], sum(totals), sum(filled), totals[1]))
