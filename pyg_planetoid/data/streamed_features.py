"""Features that stay where they are, in a memory-mapped file or on the host."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.feature_scaler import Features, FeatureScaler
from pyg_planetoid.data.features import (
    check_features,
    check_no_infinity,
    row_blocks,
    stored_values,
    take_rows,
)
from pyg_planetoid.data.labels import Labels

#: A scaled copy of the features is quicker to train on, but none is made past this size.
MAX_COPY_BYTES = 2**29


@dataclass(frozen=True, eq=False)
class StreamedFeatures:
    """Stands in for ``scaler(x)``. Rows are read, moved and scaled only when they are asked for.

    Attributes:
        x: The raw matrix, strided or CSR, of any real type and on any device.
        scaler: Its scales, on the device that the rows go to.
        filled: As in :class:`Features`.
        entries_per_row: As in :class:`Features`.
    """

    x: Tensor
    scaler: FeatureScaler
    filled: Tensor | None = None
    entries_per_row: float = 0.0

    def __getitem__(self, rows: Tensor) -> Features:
        block = take_rows(self.x, rows.to(self.x.device)).to(self.scaler.device)
        return self.scaler.compressed(check_no_infinity(block))

    def blocks(self) -> Iterator[tuple[slice, Features]]:
        """All rows, a run at a time."""
        for rows, block in row_blocks(self.x):
            yield rows, self.scaler.compressed(block.to(self.scaler.device))

    def whole(self) -> Features:
        return self[torch.arange(len(self.x))]


def learn_features(
    scaler: FeatureScaler, x: Tensor, labels: Labels | None = None, edges: Edges | None = None
) -> Features | StreamedFeatures:
    """Fits ``scaler`` to ``x``, and returns rows to train on. Both kinds hold the same values."""
    x = check_features(x).detach()
    census = scaler.learn(x, scaler.device, labels, edges)
    filled, entries, words = census.filled, census.entries, census.words
    entries_per_row = len(scaler.columns) + words / len(x)
    copied = len(x) * len(scaler.columns) + (stored_values(x) if x.dtype != torch.float32 else 0)
    copied += 2 * entries if len(scaler.columns) < x.size(1) else 0  # a column and a value each
    if x.device != scaler.device or 4 * copied > MAX_COPY_BYTES:
        return StreamedFeatures(x, scaler, filled, entries_per_row)
    return scaler.compressed(x, filled)


def scale_features(scaler: FeatureScaler, x: Tensor) -> Features | StreamedFeatures:
    """Rows to predict from, each of which is needed once."""
    x = check_features(x)
    if 12 * stored_values(x) > MAX_COPY_BYTES:
        return StreamedFeatures(x, scaler)
    return scaler(check_no_infinity(x.float()).to(scaler.device))


def rows_of(inputs: Any, nodes: Tensor) -> Any:
    """The rows ``nodes`` of a model's prepared features, if it has any."""
    if isinstance(inputs, Tensor):
        nodes = nodes.to(inputs.device)
    return None if inputs is None else inputs[nodes]
