"""From the edges of several files to an ``edge_index`` for each relation."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.io.edges.edge_list import EdgeList
from pyg_planetoid.io.edges.ends import used
from pyg_planetoid.io.edges.undirected import both_directions, without_mirror_images
from pyg_planetoid.io.header import is_id, word
from pyg_planetoid.io.node_types import EdgeType, type_called
from pyg_planetoid.io.nodes.node_rows import Nodes

# The ends of some edges, and their weights.
Piece = tuple[np.ndarray, np.ndarray | None]


def number_nodes(
    lists: list[EdgeList], types: list[EdgeType]
) -> tuple[dict[str, Nodes], dict[EdgeType, list[Piece]]]:
    """The nodes of each type, and the edges of each relation in their numbers."""
    nodes: dict[str, Nodes] = defaultdict(Nodes)
    pieces = defaultdict(list)
    for edges, (one, relation, other) in zip(lists, types, strict=True):
        if one != other:
            ends = np.stack([_side(edges, at, nodes[kind]) for at, kind in enumerate((one, other))])
        else:
            is_first, numbers = not len(nodes[one]), nodes[one].link(edges.names, edges)
            ends = edges.ends if is_first else numbers[edges.ends]
        for kind, title in zip((one, other), edges.titles, strict=True):
            nodes[kind].words += [word(kind), *[word(type_called(title))] * is_id(title)]
        if edges.relations is None:
            pieces[one, relation, other].append((ends, edges.weight))
            continue
        codes, names = edges.relations
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
        for name, rows in zip(names, groups, strict=False):
            weight = None if edges.weight is None else edges.weight[rows]
            pieces[one, name, other].append((ends[:, rows], weight))
    return dict(nodes), pieces


def edge_tensors(
    pieces: dict[EdgeType, list[Piece]], directed: bool
) -> dict[EdgeType, tuple[Tensor, Tensor | None]]:
    """Unless ``directed``, a relation between two types gets a reverse, as in ``ToUndirected``."""
    found = {}
    for (one, relation, other), some in pieces.items():
        ends, weight = _joined(some, mirrors=not directed and one == other)
        if not directed and one == other:
            found[one, relation, other] = both_directions(ends, weight)
            continue
        if not directed:
            keys, pair = np.unique(ends[0].astype(np.int64) << 32 | ends[1], return_inverse=True)
            ends = np.stack([keys >> 32, keys & 0xFFFFFFFF])
            weight = None if weight is None else np.bincount(pair, weight)
        edge_index = torch.from_numpy(ends.astype(np.int64, order="C"))
        weights = None if weight is None else torch.tensor(weight).float()
        found[one, relation, other] = edge_index, weights
        reverse = other, relation[4:] if relation.startswith("rev_") else f"rev_{relation}", one
        if not directed and reverse not in pieces:
            found[reverse] = edge_index.flip(0), weights
    return found


def _side(edges: EdgeList, side: int, nodes: Nodes) -> np.ndarray:
    """The numbers of the sources or the targets among the nodes of their own type."""
    present = used(slice(edges.shape[side]) if edges.shape else edges.ends[side], len(edges.names))
    numbers = np.zeros(len(present), np.int32)
    numbers[present] = nodes.link(edges.names.take(np.flatnonzero(present)), edges)
    return numbers[edges.ends[side]]


def _joined(pieces: list[Piece], mirrors: bool) -> Piece:
    """Beside a file with weights, each edge of one without them has the weight 1."""
    if len(pieces) == 1:
        return pieces[0]
    ends = np.hstack([ends for ends, _ in pieces])
    if all(weight is None for _, weight in pieces):
        return ends, None
    weights = [np.ones(e.shape[1]) if weight is None else weight for e, weight in pieces]
    if mirrors:
        weights = [without_mirror_images(p[0], w) for p, w in zip(pieces, weights, strict=True)]
    return ends, np.concatenate(weights)
