"""The edges of a graph by relation, in the node numbers of the flat graph."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import coalesce

from pyg_planetoid.data.edges import Edges, check_edges, check_node_ids, unpack_adjacency
from pyg_planetoid.data.hashes import hash_links
from pyg_planetoid.data.node_types import NodeType
from pyg_planetoid.data.schema import LINK, NODE, Relation, Schema

_REVERSE = "rev_"  # as PyG's ToUndirected names them


def read_relations(
    data: HeteroData, types: list[NodeType], schema: Schema | None
) -> tuple[dict[Relation, Edges], dict[Relation, Relation]]:
    """Each relation once, and for each one that only lists another backward, that other one."""
    by_name = {nodes.name: nodes for nodes in types}
    listed = {
        key: _read(key, store, by_name[key[0]], by_name[key[2]], types[-1].stop)
        for key, store in data.edge_items()
        if store.get("edge_index") is not None or store.get("adj_t") is not None
    }
    known = [] if schema is None else schema.relations
    mirrors = {} if schema is None else dict(schema.mirrors)
    relations: dict[Relation, Edges] = {}
    for key in sorted(listed, key=lambda key: (key not in known, key[1].startswith(_REVERSE), key)):
        edges, back = listed[key], _flipped(listed[key])
        if key not in known and key not in mirrors:
            twins = (r for r in relations if r[::2] == key[::-2] and _same(relations[r], back))
            if key[1].startswith(_REVERSE):
                mirrors[key] = key[2], key[1].removeprefix(_REVERSE), key[0]
            elif edges and (twin := next(twins, None)):
                mirrors[key] = twin
        if key in mirrors:
            key, edges = mirrors[key], back
        relations[key] = _merged(relations[key], edges) if key in relations else edges
    return dict(sorted(relations.items())), mirrors


def edge_types_of(data: Data) -> Tensor | None:
    """The ``edge_type`` of ``data``, if it gives each edge a whole number."""
    kinds, edge_index = getattr(data, "edge_type", None), data.edge_index
    if not isinstance(kinds, Tensor) or not isinstance(edge_index, Tensor):
        return None
    fits = kinds.shape == edge_index.shape[1:] and not kinds.is_floating_point()
    return kinds.to(edge_index.device, torch.long) if fits and len(kinds) else None


def relation_names(kinds: Tensor | None) -> list[Relation]:
    return [LINK] if kinds is None else [(NODE, str(k), NODE) for k in kinds.unique().tolist()]


def split_edges(edges: Edges, kinds: Tensor | None) -> dict[Relation, Edges]:
    """The edges of a ``Data`` by their ``edge_type``."""
    if kinds is None:
        return {LINK: edges}
    groups = kinds.argsort(stable=True).split(kinds.unique(return_counts=True)[1].tolist())
    weight = edges.weight
    return {
        key: Edges(
            edges.source[at],
            edges.target[at],
            None if weight is None else weight[at],
            edges.num_nodes,
        )
        for key, at in zip(relation_names(kinds), groups, strict=True)
    }


def as_in_schema(
    relations: dict[Relation, Edges], schema: Schema, none: Edges
) -> dict[Relation, Edges]:
    """A model's relations in its order, with ``none`` for those that the graph lacks."""
    if unknown := [key for key in relations.keys() - schema.relations if relations[key]]:
        raise ValueError(
            f"the model knows no relation {min(unknown)}, only {schema.relations[:20]}; "
            "rename or remove it, or fit again"
        )
    return {key: relations.get(key, none) for key in schema.relations}


def flat_edges(relations: dict[Relation, Edges]) -> Edges:
    """All edges. Those between two types lead both ways, since the types tell their ends apart."""
    back = [_flipped(edges) for key, edges in relations.items() if key[0] != key[2]]
    return _joined([*relations.values(), *back])


def _read(key: Relation, store: Any, source: NodeType, target: NodeType, num_nodes: int) -> Edges:
    edge_index, weight = store.get("edge_index"), store.get("edge_weight")
    try:
        if edge_index is None:
            edge_index, weight, _ = unpack_adjacency(store.adj_t)
        edges = check_edges(edge_index, edge_weight=weight)
        for ids, nodes in (edges.source, source), (edges.target, target):
            if (largest := check_node_ids("edge_index", ids, None)) >= len(nodes):
                raise ValueError(f"it links node {largest}, but {nodes.title} has {len(nodes)}")
    except (TypeError, ValueError) as error:
        raise type(error)(f"in the relation {key}, {error}") from None
    ends = edges.source.long() + source.start, edges.target.long() + target.start
    return Edges(*ends, edges.weight, num_nodes)


def _flipped(edges: Edges) -> Edges:
    return replace(edges, source=edges.target, target=edges.source)


def _same(first: Edges, second: Edges) -> bool:
    """Whether both list the same pairs, in any order."""
    if len(first) != len(second):
        return False
    if torch.equal(first.source, second.source) and torch.equal(first.target, second.target):
        return True
    return torch.equal(*(hash_links([(replace(e, weight=None), 0)]) for e in (first, second)))


def _merged(first: Edges, second: Edges) -> Edges:
    """A relation and its turned mirror, either of which may have edges that the other lacks."""
    if _same(first, second):
        return second if first.weight is None and second.weight is not None else first
    both = _joined([first, second])
    ends = torch.stack([both.source, both.target])
    ends, weight = coalesce(ends, both.weight, both.num_nodes, reduce="max")
    return Edges(ends[0], ends[1], weight, both.num_nodes)


def _joined(parts: list[Edges]) -> Edges:
    source, target = torch.cat([p.source for p in parts]), torch.cat([p.target for p in parts])
    weight = None
    if any(part.weight is not None for part in parts):
        ones = torch.ones((), device=source.device)
        weight = torch.cat([ones.expand(len(p)) if p.weight is None else p.weight for p in parts])
    return Edges(source, target, weight, parts[0].num_nodes)
