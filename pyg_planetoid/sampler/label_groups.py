"""Labelled nodes in groups, from which a uniform pair is drawn with no list of pairs."""

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.kernels.tables import LabelTables

_WORD_BITS = 63


def label_tables(labels: Labels | None, device: torch.device) -> tuple[LabelTables, list[bool]]:
    """Returns the tables, and whether a negative and a true pair can be drawn from them.

    For true pairs a node stands in the group of each of its classes. For negative pairs it stands
    in that of its first class alone, so that every pair with no class in common is proposed
    equally often.
    """
    if labels is None:
        labels = Labels(*torch.empty(2, 0, dtype=torch.long, device=device))
    index, y = labels.index.to(device), labels.y.to(device)
    if labels.multi_label:
        rows, classes = y.nonzero().unbind(1)
    else:
        rows, classes = torch.arange(len(y), device=device), y
    names, groups = classes.unique(return_inverse=True)
    is_first = rows.diff(prepend=rows.new_full((1,), -1)) > 0
    apart, apart_sizes = _group(rows[is_first], groups[is_first], len(names))
    alike, sizes = _group(rows, groups, len(names))

    ends = torch.cat([sizes.new_zeros(1), apart_sizes, sizes]).cumsum(0)
    counts = torch.stack([apart_sizes * (len(apart) - apart_sizes), sizes * (sizes - 1)])
    counts = counts.cumsum(1).double()
    tables = LabelTables(
        members=index[torch.cat([apart, alike])].int(),
        bounds=torch.stack([ends[: len(names) + 1], ends[len(names) :]]),
        shares=(counts / counts[:, -1:].clamp(min=1) * 2**53).long(),
        masks=_class_bits(y[apart]) if labels.multi_label else y.new_empty(len(apart), 0),
    )
    return tables, (counts > 0).any(dim=1).tolist()


def _group(rows: Tensor, groups: Tensor, num_groups: int) -> tuple[Tensor, Tensor]:
    return rows[groups.argsort(stable=True)], groups.bincount(minlength=num_groups)


def _class_bits(y: Tensor) -> Tensor:
    bits = torch.arange(_WORD_BITS, device=y.device)
    words = [(part.long() << bits[: part.size(1)]).sum(1) for part in y.split(_WORD_BITS, dim=1)]
    return torch.stack(words, dim=1)
