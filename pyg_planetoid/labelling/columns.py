"""Features as two kinds of evidence: words that a node has, and numbers that are high or low."""

import unicodedata
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pyg_planetoid.data.census import NARROW
from pyg_planetoid.data.features import check_features, stored_values, take_rows

MAX_WORDS = 50_000
QUANTILES = 64
_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**25


class Columns:
    """Reads rows of a feature matrix. It learns their scales from a sample.

    Args:
        x: The features, dense or sparse.
        encoding: The ``feature_encoding`` of ``read_graph``, which names the columns.

    Attributes:
        words: The columns that are mostly 0, and are weighted by tf-idf.
        numbers: The others, which are replaced by their ranks.
    """

    def __init__(self, x: Tensor, encoding: dict[str, Any] | None = None) -> None:
        self._x = check_features(x).detach()
        size = min(_SAMPLE_ROWS, 1 + _SAMPLE_VALUES * len(x) // max(stored_values(self._x), 1))
        sample = self.raw(some_of(len(x), size))
        counts = np.bincount(sample.indices[sample.data != 0], minlength=sample.shape[1])
        filled = max(int(np.count_nonzero(np.diff(sample.indptr))), 1)

        self._specs = [
            (spec, value)
            for spec in (encoding["columns"] if encoding else [])
            for value in spec.get("values", [None])
        ]
        # In a narrow table each column counts as a number, so that a 0 is evidence too.
        if len(self._specs) == len(counts):
            self._is_measured = np.array([value is None for _, value in self._specs])
            is_narrow = self._is_measured.sum() <= NARROW
            is_number = self._is_measured & ((counts > 0.9 * filled) | is_narrow)
        else:
            self._specs = []
            self._is_measured = is_number = (counts > 0.9 * filled) | (len(counts) <= NARROW)
        self.numbers, self._others = np.flatnonzero(is_number), np.flatnonzero(~is_number)
        common = np.argsort(-(counts * ~is_number), kind="stable")[:MAX_WORDS]
        self.words = np.sort(common[(counts * ~is_number)[common] > 0])

        sizes = abs(sample[:, self.words]).sum(axis=0) / counts[self.words]
        self._scale = (np.log1p(filled / counts[self.words]) / sizes).astype(np.float32)
        values = np.sort(sample[:, self.numbers].toarray(), axis=0)
        places = (np.arange(QUANTILES)[:, None] + 0.5) / QUANTILES * (values == values).sum(axis=0)
        self._quantiles = np.take_along_axis(values, places.astype(int), axis=0).T.copy()

    def raw(self, nodes: np.ndarray) -> sparse.csr_array:
        """The rows of ``nodes`` as they stand."""
        rows = take_rows(self._x, torch.from_numpy(nodes).long().to(self._x.device)).cpu()
        if rows.layout == torch.strided:
            entries = np.flatnonzero(rows.numpy() != 0)
            offsets = entries.searchsorted(np.arange(len(rows) + 1) * rows.size(1))
            parts = rows.numpy().ravel()[entries], entries % rows.size(1), offsets
        else:
            parts = rows.values().numpy(), rows.col_indices().numpy(), rows.crow_indices().numpy()
        return sparse.csr_array(parts, shape=rows.shape)

    def read(self, nodes: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """The words of ``nodes`` in rows of unit length, and their numbers' ranks from 0 to 1."""
        rows = self.raw(nodes)
        words = rows[:, self.words]
        words.data = np.nan_to_num(words.data) * self._scale[words.indices]
        lengths = np.sqrt(words.power(2).sum(axis=1))
        words.data /= np.repeat(lengths, np.diff(words.indptr)).clip(1e-12)
        values = rows[:, self.numbers].T.toarray()
        ranks = np.empty_like(values)
        for rank, value, steps in zip(ranks, values, self._quantiles, strict=True):
            below = steps.searchsorted(value)
            at = below.clip(max=QUANTILES - 1)
            rank[:] = below + np.where(
                steps[at] == value, steps.searchsorted(steps, "right")[at], below
            )
        return words, np.where(np.isnan(values), 0.5, ranks / (2 * QUANTILES)).T

    def title(self, column: int) -> tuple[str, str | None]:
        """The table's column that a column of ``x`` comes from, and its word if it is one."""
        if not self._specs:
            return (
                (f"feature {column}", None)
                if self._is_measured[column]
                else ("feature", str(column))
            )
        spec, word = self._specs[column]
        title = f"column {spec['name']}" if spec["name"].isdigit() else spec["name"]
        return title, word and unicodedata.normalize("NFC", word)

    def first_entries(self, nodes: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        """``[B, count]`` columns (or -1) and values of each node, and how many it has in all.

        Numbers come first, also where they are 0.
        """
        rows, numbers = self.raw(nodes), self.numbers[: count // 2 if len(self.words) else count]
        words = rows[:, self._others]
        places = words.indptr[:-1, None] + np.arange(count - len(numbers))
        places[places >= words.indptr[1:, None]] = -1
        columns = np.append(self._others[words.indices], -1)[places]
        columns = np.hstack([np.tile(numbers, (len(nodes), 1)), columns])
        values = np.hstack([rows[:, numbers].toarray(), np.append(words.data, 0)[places]])
        values[:, len(numbers) :] *= self._is_measured[columns[:, len(numbers) :]]  # saves room
        sizes = len(self.numbers) + np.diff(words.indptr)
        return columns.astype(np.int32), values.astype(np.float32), sizes.astype(np.int32)


def some_of(count: int, size: int) -> np.ndarray:
    """At most ``size`` of ``range(count)``, ascending, and the same in every call."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))
