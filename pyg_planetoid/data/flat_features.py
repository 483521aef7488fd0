"""The features of several types of node as one matrix."""

import torch
from torch import Tensor

from pyg_planetoid.data.census import NARROW, take_census
from pyg_planetoid.data.features import as_features, check_features, stored_values
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.node_types import NodeType, check_width
from pyg_planetoid.data.schema import Schema


def continuous_columns(nodes: NodeType) -> list[int]:
    """Those of a table. An embedding's are too many to hold for the other types too."""
    if nodes.x is None or not len(nodes):
        return []
    columns = take_census(check_features(nodes.x)).continuous.nonzero().view(-1).tolist()
    return columns if len(columns) <= 2 * NARROW else []


def flat_features(types: list[NodeType], schema: Schema, device: torch.device) -> Tensor:
    """Each type's features in columns of their own, strided or CSR, whichever is smaller.

    In the rows of the other types, a continuous column is missing and any other is 0.
    """
    blocks, numbers, width = [], [], 0
    for nodes in types:
        if len(nodes):
            check_width(nodes, schema)
        x = None if nodes.x is None else as_features(nodes.x).detach().to(device)
        blocks.append((x, width))
        numbers.append(width + torch.tensor(schema.numbers[nodes.name], device=device).long())
        width += schema.widths[nodes.name]
    missing = [
        torch.cat([*numbers[:at], *numbers[at + 1 :], numbers[0][:0]]) for at in range(len(types))
    ]
    num_nodes = types[-1].stop
    entries = sum(len(nodes) * len(part) for nodes, part in zip(types, missing, strict=True))
    entries += sum(_entries(x) for x, _ in blocks if x is not None)
    check_memory(min(12 * entries, 4 * num_nodes * width), "the features of all types", device)

    if 3 * entries >= num_nodes * width:
        flat = torch.zeros(num_nodes, width, dtype=torch.float32, device=device)
        for nodes, (x, first), columns in zip(types, blocks, missing, strict=True):
            flat[nodes.start : nodes.stop, columns] = torch.nan
            if x is not None:
                flat[nodes.start : nodes.stop, first : first + x.size(1)] = x.to_dense()
        return flat
    parts = [
        _sparse_rows(len(nodes), x, first, columns)
        for nodes, (x, first), columns in zip(types, blocks, missing, strict=True)
    ]
    counts, col, value = (torch.cat(part) for part in zip(*parts, strict=True))
    rowptr = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
    return torch.sparse_csr_tensor(rowptr, col, value, (num_nodes, width), check_invariants=False)


def _entries(x: Tensor) -> int:
    return int(x.count_nonzero()) if x.layout == torch.strided else stored_values(x)


def _sparse_rows(
    num_rows: int, x: Tensor | None, first: int, missing: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Sizes, columns and values of rows with ``x`` from column ``first``, NaN at ``missing``."""
    row = torch.arange(num_rows, device=missing.device).repeat_interleave(len(missing))
    col = missing.repeat(num_rows)
    value = torch.full_like(col, torch.nan, dtype=torch.float32)
    if x is not None:
        own = x.to_sparse_coo().coalesce()
        row, col = torch.cat([row, own.indices()[0]]), torch.cat([col, own.indices()[1] + first])
        value = torch.cat([value, own.values()])
        if len(missing):
            order = (row * 2**31 + col).argsort()
            col, value = col[order], value[order]
    return row.bincount(minlength=num_rows), col, value
