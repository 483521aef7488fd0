"""The contrast on sampled context, for the hidden vectors of any model."""

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.planetoid.contrast_loss import contrast_loss
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker

_PAIRS, _HOPS = 256, 3


class Contrast:
    """Draws pairs of nodes at most three steps apart, among the rows that it is given."""

    def __init__(self, edges: Edges, device: torch.device) -> None:
        self._walker = RandomWalker(Graph.from_edges(edges, undirected=True)).to(device)
        self._row = torch.zeros(edges.num_nodes, dtype=torch.long, device=device)
        self._generator = torch.Generator(device)

    def __call__(self, z: Tensor, n_id: Tensor | None, seed: int) -> Tensor:
        """The loss of the vectors ``z`` of the nodes ``n_id``, by default the first ones."""
        draws = {"generator": self._generator.manual_seed(seed), "device": z.device}
        rows, others = torch.randint(len(z), (2, _PAIRS), **draws)  # type: ignore[call-overload]
        hops = torch.randint(1, _HOPS + 1, (_PAIRS, 1), **draws)  # type: ignore[call-overload]
        every = torch.arange(len(z), device=z.device)
        n_id = every if n_id is None else n_id
        walks = self._walker.walk(n_id[rows], _HOPS, seed=seed, check=False)
        context = walks.gather(1, hops).view(-1)
        # Entries of earlier batches stay in the table, and fail the comparison.
        found = self._row.index_copy_(0, n_id, every)[context].clamp_(max=len(z) - 1)
        usable = (n_id[found] == context) & (found != rows)
        pairs = z[torch.cat([rows, found.where(usable, others)])].float()
        return contrast_loss(*pairs.split(_PAIRS), weight=usable)
