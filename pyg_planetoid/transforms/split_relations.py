"""A knowledge graph's typed edges as untyped edges to relation nodes."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import to_undirected

from pyg_planetoid.data.edges import check_data, check_edges, check_num_nodes
from pyg_planetoid.data.numbers import check_count


class SplitRelations(BaseTransform):
    """Gives each relation two nodes, as the Planetoid paper does for NELL.

    The fact ``(e1, r, e2)``, a column of ``edge_index`` with its ``edge_type``, becomes the
    undirected edges ``(e1, r1)`` and ``(e2, r2)``. The ``N`` entities keep their numbers; ``r1``
    is node ``N + 2r`` and ``r2`` is node ``N + 2r + 1``. An edge that several facts give is kept
    once, with the sum of their ``edge_weight`` if there is one.

    Relation nodes get -1 in ``y`` and ``node_type``, and zeros in other node tensors. The new
    ``entity_mask`` tells them apart. Other attributes of the facts are dropped.

    Args:
        num_relations: The number of relations; by default one more than the largest type. Give
            it to number the nodes of several graphs alike.

    Example:
        >>> import torch
        >>> from pyg_planetoid import SplitRelations
        >>> from torch_geometric.data import Data
        >>> fact = Data(edge_index=torch.tensor([[0], [1]]), edge_type=torch.tensor([0]))
        >>> fact.num_nodes = 2
        >>> SplitRelations()(fact).edge_index.tolist()
        [[0, 1, 2, 3], [2, 3, 0, 1]]
    """

    def __init__(self, num_relations: int | None = None) -> None:
        if num_relations is not None:
            num_relations = check_count("num_relations", num_relations, minimum=0)
        self.num_relations = num_relations

    def forward(self, data: Data) -> Data:
        """Returns the graph of the entities and of two nodes for each relation.

        Args:
            data: A knowledge graph with ``edge_index`` and ``edge_type``.
        """
        check_data(data)
        facts = check_edges(data.edge_index, num_nodes=data.num_nodes, edge_weight=data.edge_weight)
        num_relations = self._count_relations(data.get("edge_type"), len(facts))
        num_nodes = check_num_nodes(facts.num_nodes + 2 * num_relations, minimum=0)

        head = facts.num_nodes + 2 * data.edge_type.long()
        entity = torch.cat([facts.source, facts.target]).long()
        edge_index = torch.stack([entity, torch.cat([head, head + 1])])
        weight = None if facts.weight is None else facts.weight.repeat(2)

        node_keys = [key for key in data.node_attrs() if not key.startswith(("edge_", "class_"))]
        for key in {*data.edge_attrs(), "edge_type"}.difference(node_keys, ["class_names"]):
            del data[key]
        for key in node_keys:
            data[key] = _extend(key, data[key], num_relations)
        data.edge_index, data.edge_weight = to_undirected(edge_index, weight, num_nodes)
        data.entity_mask = torch.arange(num_nodes, device=entity.device) < facts.num_nodes
        data.num_nodes = num_nodes
        return data

    def _count_relations(self, edge_type: Any, num_facts: int) -> int:
        if not isinstance(edge_type, Tensor) or edge_type.is_floating_point():
            raise TypeError("'data' must have an 'edge_type' tensor of integer relation numbers")
        if edge_type.shape != (num_facts,):
            raise ValueError(
                f"'edge_type' must have shape [{num_facts}], got {list(edge_type.shape)}"
            )
        low, high = map(int, edge_type.aminmax()) if num_facts else (0, -1)
        count = high + 1 if self.num_relations is None else self.num_relations
        if low < 0 or high >= count:
            bad = low if low < 0 else high
            raise ValueError(f"'edge_type' must lie in [0, {count}), but holds {bad}")
        return count

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_relations={self.num_relations})"


def _extend(key: str, value: Any, num_relations: int) -> Any:
    """A node attribute with entries for the relation nodes after those of the entities."""
    if key == "node_names":
        ends = ("head", "tail")
        return [*value, *(f"relation {r} {end}" for r in range(num_relations) for end in ends)]
    if isinstance(value, list | tuple):
        return [*value, *[None] * (2 * num_relations)]
    value = torch.as_tensor(value)
    shape = (2 * num_relations, *value.shape[1:])
    if value.layout != torch.strided:
        empty = torch.zeros(shape, dtype=value.dtype, device=value.device, layout=torch.sparse_coo)
        return torch.cat([value.to_sparse_coo(), empty]).coalesce().to_sparse(layout=value.layout)
    unknown = key in ("y", "node_type")
    if unknown and not value.is_signed():
        value = value.long()
    return torch.cat([value, value.new_full(shape, -1 if unknown else 0)])
