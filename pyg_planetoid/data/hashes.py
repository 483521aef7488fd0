"""A few bytes for each node that tell whether its features, its edges or its label changed."""

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.features import check_features, row_blocks, take_rows
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.kernels import kernel, kernel_device
from pyg_planetoid.kernels.tables import COUNT_BITS, MIX_64

_ONE = 0x3F800000  # the bits of the float 1


def hash_features(x: Tensor, rows: Tensor | None = None) -> Tensor:
    """int32 for ``rows`` or all, on the CPU. It goes by the values as float32, in any layout."""
    x = check_features(x).detach()
    device = kernel_device(x.device)
    blocks = (b for _, b in row_blocks(x)) if rows is None else [take_rows(x, rows.to(x.device))]
    hash_rows = kernel("hashes", x.device).hash_rows
    return torch.cat([hash_rows(block.to(device)).cpu() for block in blocks])


def hash_links(
    relations: list[tuple[Edges, Tensor | int]], ids: Tensor | int | None = None
) -> Tensor:
    """``[N]`` int64, on the CPU. It goes by the edges at each node, in any order.

    Args:
        relations: Edges, and a number that tells their kind: one for all, or one for each.
        ids: What each node is called, or -1 for a stranger; or how many of the first nodes go by
            their own number, by default all.
    """
    device = kernel_device(relations[0][0].source.device)
    out = torch.zeros(relations[0][0].num_nodes, dtype=torch.long, device=device)
    ids = len(out) if ids is None else ids
    ids = ids.to(device, torch.int32) if isinstance(ids, Tensor) else ids
    for edges, kind in relations:
        tags = [kind * MIX_64[0]] if isinstance(kind, Tensor) else []
        if edges.weight is not None:
            tags.append(edges.weight.float().view(torch.int32).long() - _ONE)
        ends = edges.source.to(device), edges.target.to(device)
        each = sum(tags[1:], tags[0]).to(device) if tags else out.new_empty(0)
        tag = 0 if isinstance(kind, Tensor) else kind << 31
        kernel("hashes", device).add_links(out, *ends, ids, each, tag)
    return out.cpu()


def linked_to(hashes: Tensor) -> Tensor:
    """The part of :func:`hash_links` that goes only by which nodes with an id are linked."""
    return hashes.int()


def link_counts(hashes: Tensor) -> Tensor:
    """The part of that which goes only by how many such links there are."""
    return hashes & (2**COUNT_BITS - 1)


def hash_labels(labels: Labels, num_nodes: int) -> Tensor:
    """``[num_nodes]`` int32, on the CPU; 0 for a node without a label."""
    values = hash_features(labels.y) | 1 if labels.multi_label else labels.y.cpu().int() + 1
    return torch.zeros(num_nodes, dtype=torch.int32).index_put_((labels.index.cpu(),), values)


def sketch_features(x: Tensor, rows: Tensor) -> Tensor:
    """A number for each of ``rows``. Unlike a hash, it hardly moves when the values are rounded."""
    entries = take_rows(x := check_features(x).detach(), rows.to(x.device)).cpu().to_sparse_coo()
    (row, col), value = entries._indices(), entries._values().double().nan_to_num(0.0)
    return value.new_zeros(len(rows)).index_add_(0, row, value * col.double().add(1).square().sin())
