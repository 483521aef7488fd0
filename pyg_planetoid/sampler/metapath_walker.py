"""Random walks along a metapath."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.sampler.metapath import check_metapath, unroll
from pyg_planetoid.sampler.walker import RandomWalker


class MetaPathWalker:
    """Uniform and weighted random walks on a typed graph, on the CPU or on CUDA.

    Step ``k`` takes an edge of the ``k``-th relation of ``metapath``. If the metapath ends at the
    type where it begins, it repeats.

    Args:
        edge_index_dict: The ``[2, E]`` edges of each relation, or a ``HeteroData``, which brings
            its own numbers of nodes and ``edge_weight``.
        metapath: Relations ``(source type, name, target type)``, each going on from the last.
        num_nodes_dict: The number of nodes of each type, if that is more than the edges show.
        edge_weight_dict: ``[E]`` weights of some relations, finite and not negative.

    Example:
        >>> import torch
        >>> from pyg_planetoid import MetaPathWalker
        >>> wrote, by = ("author", "wrote", "paper"), ("paper", "by", "author")
        >>> edges = torch.tensor([[0, 1], [1, 0]])
        >>> walker = MetaPathWalker({wrote: edges, by: edges.flip(0)}, [wrote, by])
        >>> walker.walk(torch.tensor([0, 1]), 3).tolist()
        [[0, 1, 0, 1], [1, 0, 1, 0]]
        >>> walker.node_types(3)
        ['author', 'paper', 'author', 'paper']
    """

    def __init__(
        self,
        edge_index_dict: HeteroData | Mapping[EdgeType, Tensor],
        metapath: Sequence[EdgeType],
        *,
        num_nodes_dict: Mapping[str, int] | None = None,
        edge_weight_dict: Mapping[EdgeType, Tensor] | None = None,
    ) -> None:
        self.metapath = check_metapath(metapath)
        layers = unroll(edge_index_dict, metapath, num_nodes_dict, edge_weight_dict)
        self.num_nodes_dict = dict(zip(layers.types, layers.sizes, strict=True))
        self._types, self._is_cycle = layers.types, layers.is_cycle
        self._walker = RandomWalker(layers.edges(sink=True))
        self._firsts = torch.tensor(layers.firsts(1)[:-1], device=self._walker.device)

    def node_types(self, num_steps: int) -> list[str]:
        """Returns the type of the nodes in each column of :meth:`walk`.

        Args:
            num_steps: How many steps each walk takes.
        """
        return (self._types * self._rounds(num_steps))[: num_steps + 1]

    def walk(self, start: Tensor, num_steps: int, *, seed: int | None = None) -> Tensor:
        """Returns ``[len(start), num_steps + 1]`` ids, each within its type; -1 after a dead end.

        Args:
            start: Nodes of the type where the metapath begins, on any device.
            num_steps: How many steps each walk takes.
            seed: The same seed gives the same walks on every device and number of threads.
                ``None`` draws one from torch's global generator.
        """
        firsts = self.firsts_of(num_steps)
        return self.walk_layers(start, num_steps, seed).sub_(firsts).clamp_(min=-1)

    def to(self, device: torch.device | str | int) -> "MetaPathWalker":
        """Moves the walker in place, as a module does, and returns it.

        Args:
            device: Where it walks from now on.
        """
        self._firsts = self._firsts.to(self._walker.to(device).device)
        return self

    def walk_layers(self, start: Tensor, num_steps: int, seed: int | None) -> Tensor:
        """Walks as nodes of the unrolled graph, where 0 stands for any step after a dead end.

        :meta private:
        """
        check_node_ids("start", start, self.num_nodes_dict[self._types[0]])
        return self._walker.walk(start.long() + 1, num_steps, seed=seed, check=False)

    def firsts_of(self, num_steps: int) -> Tensor:
        """For each column of those walks, the number that its type's node 0 has there.

        :meta private:
        """
        return self._firsts.repeat(self._rounds(num_steps))[: num_steps + 1]

    def _rounds(self, num_steps: int) -> int:
        if check_count("num_steps", num_steps, 0) > len(self.metapath) and not self._is_cycle:
            raise ValueError(
                f"a walk of {num_steps} steps is longer than 'metapath', which cannot repeat: it "
                f"begins at {self._types[0]!r} and ends at {self._types[-1]!r}"
            )
        return num_steps // len(self._types) + 1

    def __repr__(self) -> str:
        return f"{type(self).__name__}(metapath={self.metapath})"
