"""Which columns and which edges ``auto``'s table is made of."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.components import Components
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.fitted_module import Part
from pyg_planetoid.data.task import Task
from pyg_planetoid.propagation.summaries import Link, Summaries, is_symmetric

COMPONENTS = 32
_MOST_LINKS = 8  # beside the one over all edges
_MOST_VALUES = 2**27  # in the features of all nodes and their means
_ROWS = 2**16


class Neighborhood(Part):
    """Turns a graph into :class:`Summaries`, the same way in every call.

    Args:
        ways: For each link, the place of its relation or ``None`` for all edges, its direction,
            and the edge weight that counts as 1.

    Attributes:
        projection: ``[F, D]``, from scaled features to the kept columns and then the components.
        center: The mean of the components.
    """

    projection: Tensor
    center: Tensor

    def __init__(self, ways: list[Any]) -> None:
        super().__init__()
        self.ways = ways
        self.register_buffer("projection", torch.empty(0, 0))
        self.register_buffer("center", torch.empty(0))

    @classmethod
    def of(
        cls, task: Task, inputs: Any, components: Components | None, nodes: Tensor
    ) -> tuple["Neighborhood", Summaries]:
        """Chooses the links and the columns, with features centred on the rows ``nodes``."""
        relations = list(task.relations.values())
        ways = _ways(relations, task.num_targets)
        links = [Link.of(task.edges if at is None else relations[at], way) for at, way in ways]
        self = cls([[*way, link.there.unit] for way, link in zip(ways, links, strict=True)])
        if components is not None:
            room = max(_MOST_VALUES // (task.num_nodes * (1 + len(links))), 8)
            kept, axes = components.kept, components.projection(min(COMPONENTS, room))
            kept, axes = kept.to(task.device), axes.to(task.device)
            picks = axes.new_zeros(len(axes), len(kept))
            picks[kept, torch.arange(len(kept), device=kept.device)] = 1
            self.projection = torch.cat([picks, axes], dim=1)
            self.center = inputs[nodes].matmul(axes).mean(dim=0)
        return self, Summaries(self.to(task.device)._reduced(inputs, task.num_nodes), links)

    def forward(self, task: Task, inputs: Any, edges_of: Callable[..., Edges]) -> Summaries:
        """For a part of ``task``, whose ``edges_of(relation)`` are all edges for ``None``."""
        relations = list(task.relations.values()) if task.has_edges else []
        links = [
            Link.of(edges_of(relations[at] if at is not None and relations else None), way, unit)
            for at, way, unit in self.ways
        ]
        return Summaries(self._reduced(inputs, len(links[0].there)), links)

    def _reduced(self, inputs: Any, num_nodes: int) -> Tensor:
        out = self.projection.new_zeros(num_nodes, self.projection.size(1), dtype=torch.float32)
        for rows in torch.arange(num_nodes, device=out.device).split(_ROWS) if out.numel() else ():
            part = inputs[rows].matmul(self.projection.float())
            components = part[:, part.size(1) - len(self.center) :]
            has_words = components.any(dim=1, keepdim=True)
            components.copy_(F.normalize(components - self.center) * has_words)
            out[rows] = part
        return out


def _ways(relations: list[Edges], num_targets: int) -> list[tuple[int | None, str]]:
    """All edges both ways; then the relations and directions that most target nodes have."""
    found: list[tuple[int, int | None, str]] = []
    for at, edges in enumerate(relations):
        starts = {"out": edges.source, "in": edges.target}
        for way, start in ({"both": edges.source} if is_symmetric(edges) else starts).items():
            if count := int(start[start < num_targets].bincount().count_nonzero()):
                found.append((count, at, way))
    found.sort(key=lambda way: -way[0])
    apart = [(at, way) for _, at, way in found[:_MOST_LINKS]]
    return [(None, "both"), *(apart if len(apart) > 1 else [])]
