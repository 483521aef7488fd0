"""The sum-product algorithm on a graph with one potential for all its edges."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.kernels import kernel, kernel_device

# Relative to a potential's largest entry: what stands in for 0, and what needs double precision.
SMALLEST = 1e-300
SHARP = 1e-6
# Pairs are grouped by runs of 2**_RUN_BITS higher ends, whose beliefs stay in the cache.
_RUN_BITS = 17


@dataclass(frozen=True)
class Pairs:
    """Each pair of linked nodes once.

    Attributes:
        ends: ``[2, M]`` long. A pair that is linked one way stands as source and target.
        mutual: ``[M]`` bool, whether it is linked both ways. Those pairs come last.
    """

    ends: Tensor
    mutual: Tensor

    @classmethod
    def of(cls, edges: Edges) -> "Pairs":
        """Leaves out self-loops, repeats and edges of weight 0."""
        source, target, size = edges.source.long(), edges.target.long(), edges.num_nodes
        keep = source != target
        if edges.weight is not None:
            keep &= edges.weight > 0
        key = 2 * (source.minimum(target) * size + source.maximum(target)) + (source > target)
        device = kernel_device(key.device)
        key = kernel("csr", device).sort(key[keep].to(device)).to(key.device).unique_consecutive()
        pair, count = (key >> 1).unique_consecutive(return_counts=True)
        ends = torch.stack([pair // size, pair % size])
        order = (ends[1] >> _RUN_BITS).add_(count, alpha=size).argsort(stable=True)
        ends = torch.where(key[count.cumsum(0) - count] % 2 == 1, ends.flip(0), ends)
        return cls(ends, count == 2)[order]

    def __getitem__(self, index: Tensor) -> "Pairs":
        return Pairs(self.ends[:, index], self.mutual[index])

    def check_messages(self, num_classes: int, itemsize: int = 4, share: float = 1.0) -> None:
        """Refuses if the messages of this ``share`` of the pairs cannot fit in memory."""
        what = f"belief propagation over {len(self.mutual):,} links and {num_classes:,} classes"
        size = 6 * itemsize * num_classes * int(share * len(self.mutual))
        check_memory(size, what, self.ends.device)


def sum_product(
    pairs: Pairs,
    prior: Tensor,
    potential: Tensor,
    *,
    balance: bool,
    damping: float,
    max_iterations: int,
    tolerance: float,
) -> tuple[Tensor, bool, int]:
    """Returns the ``[N, C]`` beliefs, whether the messages settled, and the iterations run.

    With ``balance``, messages are divided by their mean over the graph.
    """
    beliefs = prior.new_zeros(prior.shape, dtype=torch.float32)
    classes = prior.any(dim=0).nonzero().view(-1)
    prior, potential = prior.t()[classes], potential[classes][:, classes].double()
    log_prior = prior.double().log2()

    # What a node of known class sends never changes, so one sweep settles its edges for good.
    settled = (prior.count_nonzero(dim=0) == 1)[pairs.ends].any(dim=0)
    log_prior = _Messages(pairs[settled], log_prior, potential).sweep().log_beliefs

    messages = _Messages(pairs[~settled], log_prior, potential)
    converged, iterations = False, 0
    while not converged and iterations < max_iterations:
        converged = messages.sweep(damping, balance).change <= tolerance
        iterations += 1
    beliefs[:, classes] = (messages.log_beliefs * math.log(2)).softmax(dim=0).t().float()
    return beliefs, converged, iterations


class _Messages:
    """The logarithms of all messages, as ``[C, 2M]``: those to ``ends[0]``, then to ``ends[1]``.

    With classes as rows, every operation runs along the edges and is vectorised for any ``C``.
    The base is 2, because ``exp`` is many times slower than ``exp2`` where it underflows.
    """

    def __init__(self, pairs: Pairs, log_prior: Tensor, potential: Tensor) -> None:
        potential = (potential / potential.max().clamp(min=SMALLEST)).clamp(min=SMALLEST)
        dtype = torch.float64 if potential.min() < SHARP else torch.float32
        pairs.check_messages(len(potential), dtype.itemsize)
        self.potentials = potential.to(dtype), (potential.sqrt() * potential.t().sqrt()).to(dtype)
        self.least = float(potential.min()) / len(potential)
        num_mutual = int(pairs.mutual.sum())
        self.sizes = [len(pairs.mutual) - num_mutual, num_mutual] * 2
        self.receiver = pairs.ends.reshape(1, -1).expand(len(potential), -1)
        self.log_prior, self.log_beliefs = log_prior, log_prior.clone()
        self.scaled = torch.empty_like(log_prior, dtype=dtype)
        self.values = log_prior.new_zeros(self.receiver.shape, dtype=dtype)
        self.scratch = self.values.new_empty(2, *self.values.shape)
        self.change = 0.0

    def sweep(self, damping: float = 0.0, balance: bool = False) -> "_Messages":
        """Updates all messages at once, and then the beliefs."""
        if self.values.numel() == 0:
            return self
        cavity, new = self.scratch
        # A message lies between 1 and the least potential, and a node's top belief is scaled to 1.
        # The exponential therefore neither overflows nor vanishes for all classes.
        self.scaled.copy_(self.log_beliefs.sub_(self.log_beliefs.amax(dim=0)))
        torch.gather(self.scaled, 1, self.receiver, out=cavity)
        cavity.sub_(self.values).exp2_()

        senders, receivers = cavity.split(self.sizes, dim=1), new.split(self.sizes, dim=1)
        for kind, psi in enumerate(self.potentials):
            torch.mm(psi.t(), senders[kind], out=receivers[kind + 2])
            torch.mm(psi, senders[kind + 2], out=receivers[kind])
        if balance:
            new.div_(new.sum(dim=0)).div_(new.mean(dim=1, keepdim=True)).clamp_(min=self.least)
        step = new.div_(new.sum(dim=0)).log2_().sub_(self.values)
        self.values.add_(step, alpha=1 - damping)
        self.change = float(torch.stack(step.aminmax()).abs().max())

        # A hub's sum needs double precision. The two scratch matrices together have room for it.
        wide = self.scratch.view(-1).view(torch.float64)[: step.numel()].view_as(step)
        self.log_beliefs.copy_(self.log_prior).scatter_add_(
            1, self.receiver, wide.copy_(self.values)
        )
        return self
