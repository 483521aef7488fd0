"""A metapath over a typed graph, unrolled into a plain graph that the walk kernels can follow.

The plain graph has a layer of nodes for each position of the metapath, and the edges of the k-th
relation lead from layer k to the next. In a cycle, the last relation leads back to layer 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from pyg_planetoid.data.edges import Edges, check_edges, check_node_ids, check_num_nodes
from pyg_planetoid.data.numbers import check_count


@dataclass(frozen=True)
class Layers:
    """The unrolled graph.

    Attributes:
        relations: The edges of each step, with ids from 0 in each type.
        types: The node type of each layer.
        sizes: The number of nodes in each layer.
    """

    relations: list[Edges]
    types: list[str]
    sizes: list[int]

    @property
    def is_cycle(self) -> bool:
        return len(self.types) == len(self.relations)

    def firsts(self, first: int = 0) -> list[int]:
        """The first node of each layer, and the end of the last."""
        return list(accumulate(self.sizes, initial=first))

    def edges(self, *, sink: bool = False) -> Edges:
        """All edges. With ``sink``, an extra node 0 takes in the walks that meet a dead end."""
        firsts, parts = self.firsts(int(sink)), []
        num_nodes = check_num_nodes(firsts[-1], minimum=0)
        for k, step in enumerate(self.relations):
            source, target = step.source.int(), step.target.int()
            parts.append(
                (source + firsts[k], target + firsts[(k + 1) % len(self.sizes)], step.weight)
            )
            if sink:
                stuck = (~_marks(source, self.sizes[k])).nonzero().view(-1).int()
                parts.append((stuck + firsts[k], torch.zeros_like(stuck), None))
        sources, targets, weights = zip(*parts, strict=True)
        weight = None
        if any(given is not None for given in weights):
            weight = torch.cat(
                [torch.ones_like(s).float() if w is None else w for s, _, w in parts]
            )
        return Edges(torch.cat(sources), torch.cat(targets), weight, num_nodes)

    def whole_rounds(self) -> "Layers":
        """Without the edges from which a walk could not get to the end of the metapath."""
        kept = [self.relations[-1]]
        for k in range(len(self.relations) - 1, 0, -1):
            goes_on, step = _marks(kept[0].source, self.sizes[k]), self.relations[k - 1]
            kept.insert(0, _only(step, goes_on[step.target]))
        return replace(self, relations=kept)


def check_metapath(metapath: Sequence[EdgeType]) -> list[EdgeType]:
    """Returns ``metapath`` as a list of tuples if each relation begins where the last one ends."""
    is_list = isinstance(metapath, list | tuple) and len(metapath) > 0
    if not is_list or not all(isinstance(s, list | tuple) and len(s) == 3 for s in metapath):
        raise TypeError(
            f"'metapath' must be a list of (source type, relation, target type), got {metapath!r}"
        )
    for before, after in pairwise(metapath):
        if before[2] != after[0]:
            raise ValueError(f"'metapath' breaks: {before} ends where {after} does not begin")
    return [(source, name, target) for source, name, target in metapath]


def unroll(
    graph: HeteroData | Mapping[EdgeType, Tensor],
    metapath: Sequence[EdgeType],
    num_nodes_dict: Mapping[str, int] | None = None,
    edge_weight_dict: Mapping[EdgeType, Tensor] | None = None,
) -> Layers:
    """Checks the arguments of :class:`MetaPathWalker`, and returns their layers."""
    metapath = check_metapath(metapath)
    if isinstance(graph, HeteroData):
        if num_nodes_dict is not None or edge_weight_dict is not None:
            raise ValueError("a HeteroData holds its own numbers of nodes and edge weights")
        graph, num_nodes_dict, edge_weight_dict = _unpack(graph, metapath)
    if not isinstance(graph, Mapping):
        raise TypeError(
            f"a metapath needs a HeteroData or its edge_index_dict, got {type(graph).__name__}"
        )
    for step in metapath:
        if step not in graph:
            raise ValueError(
                f"the graph has no relation {step}, only {list(graph)}; ToUndirected() adds the "
                "reverse of each"
            )
    checked = {}
    for step in dict.fromkeys(metapath):
        edges = check_edges(graph[step], edge_weight=(edge_weight_dict or {}).get(step))
        checked[step] = edges if edges.weight is None else _only(edges, edges.weight > 0)

    types = [metapath[0][0], *(step[2] for step in metapath)]
    counts = {name: _count(graph, name, num_nodes_dict or {}) for name in dict.fromkeys(types)}
    types = types[:-1] if types[0] == types[-1] else types
    return Layers([checked[step] for step in metapath], types, [counts[name] for name in types])


def _unpack(data: HeteroData, metapath: list[EdgeType]) -> tuple[Any, Any, Any]:
    """Looks up no missing type, which would add it to ``data``."""
    graph, weights = {}, {}
    for step, store in data.edge_items():
        if "edge_index" in store:
            graph[step], weights[step] = store.edge_index, store.get("edge_weight")
        elif "adj_t" in store and step in metapath:
            graph[step], weights[step] = unpack_relation(store.adj_t)
    counts = {
        name: store.num_nodes for name, store in data.node_items() if store.can_infer_num_nodes
    }
    return graph, counts, weights


def unpack_relation(adj_t: Any) -> tuple[Tensor, Tensor | None]:
    """The ``edge_index`` and weights of a transposed adjacency, which need not be square."""
    if not isinstance(adj_t, Tensor):
        target, source, weight = adj_t.coo()
        return torch.stack([source, target]), weight
    coo = adj_t.detach().to_sparse_coo()
    return coo._indices().flip(0), coo._values()


def _count(graph: Mapping[EdgeType, Tensor], name: str, given: Mapping[str, int]) -> int:
    """The nodes of a type: as given, or else up to the largest id in any relation, as in PyG."""
    count = given.get(name)
    count = None if count is None else check_count(f"num_nodes_dict[{name!r}]", count, minimum=0)
    largest = [
        check_node_ids(f"edge_index of {step}", edge_index[side], count)
        for step, edge_index in graph.items()
        for side, end in enumerate((step[0], step[-1]))
        if end == name
    ]
    return max(largest) + 1 if count is None else count


def _marks(nodes: Tensor, size: int) -> Tensor:
    return torch.zeros(size, dtype=torch.bool, device=nodes.device).index_fill_(0, nodes.long(), 1)


def _only(edges: Edges, kept: Tensor) -> Edges:
    weight = None if edges.weight is None else edges.weight[kept]
    return Edges(edges.source[kept], edges.target[kept], weight, edges.num_nodes)
