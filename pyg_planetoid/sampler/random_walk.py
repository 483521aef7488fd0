"""torch_cluster's ``random_walk``, on this package's walker."""

import torch
from torch import Tensor

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.sampler.walker import RandomWalker


def random_walk(
    row: Tensor,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    p: float = 1,
    q: float = 1,
    coalesced: bool = True,
    num_nodes: int | None = None,
    return_edge_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Stands in for ``torch_cluster.random_walk``, and needs no compiled extension.

    It compresses the graph on every call. For many calls, keep a :class:`RandomWalker`.

    Args:
        row: ``[E]`` sources, in any order.
        col: ``[E]`` targets.
        start: The first node of each walk.
        walk_length: How many steps each walk takes. At a dead end it stays where it is.
        p: node2vec's return parameter.
        q: node2vec's in-out parameter.
        coalesced: Whether edge indices count the edges sorted by ``row`` and then ``col``, as in
            torch_cluster. With ``False`` they count them as given.
        num_nodes: The number of nodes. By default, one more than the largest id.
        return_edge_indices: Whether to return the edges taken too, with -1 at a dead end.

    Returns:
        ``[len(start), walk_length + 1]`` nodes, and on request the edges between them.

    Example:
        >>> import torch
        >>> from pyg_planetoid import random_walk
        >>> row, col = torch.tensor([0, 1, 2]), torch.tensor([1, 2, 0])
        >>> random_walk(row, col, torch.tensor([0, 2]), walk_length=3).tolist()
        [[0, 1, 2, 0], [2, 0, 1, 2]]
    """
    if num_nodes is None:
        given = {"row": row, "col": col, "start": start}
        num_nodes = 1 + max(check_node_ids(name, ids, None) for name, ids in given.items())
    if row.dim() != 1 or row.shape != col.shape:
        raise ValueError(
            f"'row' and 'col' must both have shape [E], got {list(row.shape)} and {list(col.shape)}"
        )
    walker = RandomWalker(torch.stack([row, col]), num_nodes=num_nodes, p=p, q=q)
    walks = walker.walk(start, walk_length)
    if not return_edge_indices:
        return walks

    keys, order = (row.long() << 32 | col).sort(stable=True)
    steps = walks[:, :-1] << 32 | walks[:, 1:]
    first, end = (torch.searchsorted(keys, steps, right=right) for right in (False, True))
    repeats = end - first  # Each copy of a repeated edge is as likely as the others.
    taken = first + torch.randint_like(first, 2**62) % repeats.clamp(min=1)
    if not coalesced:
        taken[repeats > 0] = order[taken[repeats > 0]]
    return walks, taken.masked_fill_(repeats == 0, -1)
