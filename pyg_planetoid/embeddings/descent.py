"""What skip-gram and GloVe share: the start, the noise and the schedule of their descent."""

from collections.abc import Iterator
from typing import Any, Protocol

import torch
from torch import Tensor

from pyg_planetoid.kernels import kernel
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.kernels.tables import NOISE_GROUP, SNAPSHOT_UNIT
from pyg_planetoid.runtime.run import Run

#: How many contexts a node meets in one round, and how many noise nodes.
CONTEXTS = 16
#: How many nodes have their contexts drawn at once.
_BLOCK = 1 << 18
#: Rows start as copies of this many, which is much faster than drawing every value.
_STARTS = 4096
#: The fewest and the most rows of noise. The centre is estimated from them.
_MIN_NOISE, _MAX_NOISE = 256, 1024
#: How many noise nodes the curvature is estimated from.
_SAMPLE = 512
#: The limit on the rate times the curvature.
_MAX_STEP = 3.0


class Pairs(Protocol):
    """Where contexts come from. ``nodes`` are those that have any, as ascending int32."""

    nodes: Tensor

    def draw(self, nodes: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor | None]:
        """Contexts, and the scores to fit to them by least squares; without, the loss is logistic.

        A node's row depends on the seed, and not on the other nodes.
        """


class Descent:
    """Stochastic gradient descent on unit vectors, one round over all nodes at a time.

    A rank moves only its share of the rows, and sees the others in a snapshot of a byte for each
    value. The result is the same for any number of threads and ranks.

    Args:
        sides: One or two ``[N, D]`` float32 tables to fill, each with its pairs. Of two, each
            holds the contexts of the other. A node with no pair gets zeros.
        rate: The learning rate at the start.
        repulsion: The weight of the noise.
        run: The seed, the loop and the ranks.
    """

    def __init__(
        self, sides: list[tuple[Tensor, Pairs]], rate: float, repulsion: float, run: Run
    ) -> None:
        self._given, self._pairs = [table.detach() for table, _ in sides], [p for _, p in sides]
        self._rate, self._repulsion, self._run = rate, repulsion, run
        self._device = device = self._pairs[0].nodes.device
        # They are the given tables themselves, unless those are on a device with no kernels.
        self._tables = [table.to(device) for table in self._given]
        self._kernels = kernel("skipgram", device)
        self._generator = torch.Generator(device).manual_seed(run.seed)
        self._snapshot = large_empty(self._tables[0].shape, torch.int8, device)
        self._shares = run.ranks.shares(len(self._snapshot))

    def fill(self, rounds: int) -> None:
        """Learns the tables afresh."""
        sides = list(zip(self._tables, reversed(self._tables), self._pairs, strict=True))
        for table, _, pairs in sides:
            self._start(table, pairs.nodes)
        for index in self._run.steps(rounds, "Embedding", keep=[self, self._generator]):
            for own, other, pairs in sides:
                if len(pairs.nodes):
                    self._step(own, other, pairs, self._rate * (1 - index / rounds) ** 2)
        for given, table in zip(self._given, self.state_dict()["tables"], strict=True):
            given.copy_(table)

    def state_dict(self) -> dict[str, Any]:
        return {"tables": [self._run.ranks.complete(table) for table in self._tables]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for table, saved in zip(self._tables, state["tables"], strict=True):
            table.copy_(saved)

    def _blocks(self, nodes: Tensor) -> Iterator[Tensor]:
        """Those of ``nodes`` that this rank moves."""
        for share in self._shares:
            limits = nodes.new_tensor([share.start, share.stop])
            first, last = torch.searchsorted(nodes, limits).tolist()
            yield from nodes[first:last].split(_BLOCK)

    def _start(self, table: Tensor, nodes: Tensor) -> None:
        """Gives ``nodes`` random vectors, as short as a snapshot can show, and the others zeros."""
        bound, starts = 2 / SNAPSHOT_UNIT, table.new_zeros(1 + _STARTS, table.size(1))
        starts[1:].uniform_(-bound, bound, generator=self._generator)
        picks = nodes.new_zeros(len(table), dtype=torch.long)
        picks[nodes] = 1 + self._integers(_STARTS, len(nodes))
        torch.index_select(starts, 0, picks, out=table)

    def _step(self, own: Tensor, other: Tensor, pairs: Pairs, rate: float) -> None:
        snapshot, repulsion, seed = self._snapshot, self._repulsion, int(self._integers(2**62, 1))
        for share in self._shares:
            self._kernels.round_rows(other[share], snapshot[share])
        self._run.ranks.complete(snapshot)

        # The noise is the contexts of other nodes.
        rows = min(max(len(own) // NOISE_GROUP, _MIN_NOISE), _MAX_NOISE)
        picked = pairs.nodes[self._integers(len(pairs.nodes), rows)]
        pool, targets = pairs.draw(picked, CONTEXTS, seed)
        noise = pool.gather(0, self._integers(rows, rows, CONTEXTS))
        center = self._mean(pool.view(-1)) if targets is None else own.new_zeros(own.size(1))
        # Noise makes the loss steep along any direction that many vectors share, and a long step
        # there would flip them all. The root mean square of random scores bounds that curvature.
        curvature = self._overlap(noise) * (1 + repulsion) * (0.25 if targets is None else 1.0)
        rate /= max(self._rate * curvature / _MAX_STEP, 1)

        for nodes in self._blocks(pairs.nodes):
            drawn = pairs.draw(nodes, CONTEXTS, seed)
            self._kernels.descend(own, snapshot, nodes, *drawn, noise, center, rate, repulsion)

    def _mean(self, nodes: Tensor) -> Tensor:
        """Sums of integers do not depend on their order, and so not on the number of threads."""
        total = self._snapshot.index_select(0, nodes).sum(dim=0, dtype=torch.int32)
        return total.float() / (SNAPSHOT_UNIT * len(nodes))

    def _overlap(self, noise: Tensor) -> float:
        first, second = self._snapshot[noise.view(-1)[:_SAMPLE]].int().chunk(2)
        squares = int((first * second).sum(dim=1).square().sum())
        return (squares / len(first)) ** 0.5 / SNAPSHOT_UNIT**2

    def _integers(self, bound: int, *shape: int) -> Tensor:
        return torch.randint(bound, shape, generator=self._generator, device=self._device)
