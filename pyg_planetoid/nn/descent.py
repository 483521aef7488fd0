"""What skip-gram and GloVe share: the start, the noise and the schedule of their descent."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_planetoid.kernels import kernel

#: How many contexts a node meets in one round, and how many noise nodes.
CONTEXTS = 16
#: About how many nodes share their noise, which then stays in the cache.
_GROUP = 32
#: The fewest rows of noise. The centre is estimated from that many.
_MIN_GROUPS = 256
#: How many noise nodes the curvature is estimated from.
_SAMPLE = 512
#: The limit on the rate times the curvature.
_MAX_STEP = 3.0


class Descent:
    """Stochastic gradient descent on tables of unit vectors, one round over all nodes at a time."""

    def __init__(self, rounds: int, rate: float, repulsion: float, seed: int, device: torch.device):
        self.rounds, self.rate, self.repulsion = rounds, rate, repulsion
        self.generator = torch.Generator(device).manual_seed(seed)
        self.device = device

    def start(self, num_nodes: int, width: int) -> Tensor:
        """Random vectors, so short that a node with no context stays close to 0."""
        table = torch.empty(num_nodes, width, dtype=torch.float32, device=self.device)
        return table.uniform_(-0.01 / width**0.5, 0.01 / width**0.5, generator=self.generator)

    def step(
        self,
        index: int,
        own: Tensor,
        other: Tensor,
        contexts: Tensor,
        targets: Tensor | None = None,
    ) -> Tensor:
        """Returns ``own`` after round ``index``. The noise is the contexts of other nodes.

        With ``targets`` the loss is GloVe's squared error; without, skip-gram's logistic loss.
        """
        active = (contexts[:, 0] >= 0).nonzero().view(-1)
        if len(active) == 0:
            return own
        shape = max(len(own) // _GROUP, _MIN_GROUPS), CONTEXTS
        picks = torch.randint(len(active), shape, generator=self.generator, device=self.device)
        noise = contexts.gather(0, active[picks])
        sample = other[noise.view(-1)[:_SAMPLE]].view(2, -1, other.size(1))
        # Noise makes the loss steep along any direction that many vectors share, and a long step
        # there would flip them all. The root mean square of random scores bounds that curvature.
        overlap = float((sample[0] * sample[1]).sum(dim=1).square().mean().sqrt())
        curvature = overlap * (1 + self.repulsion) * (0.25 if targets is None else 1.0)
        rate = (
            self.rate / max(self.rate * curvature / _MAX_STEP, 1) * (1 - index / self.rounds) ** 2
        )
        center = own.new_zeros(own.size(1))
        if targets is None:
            # One large mean() could add in another order on another number of threads.
            center = F.embedding_bag(noise[:_MIN_GROUPS].T, other, mode="mean").mean(dim=0)
        descend = kernel("skipgram", self.device).descend
        return descend(own, other, contexts, targets, noise, center, rate, self.repulsion)
