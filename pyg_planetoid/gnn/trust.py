"""How far a model should follow its teacher. Nothing here waits for a GPU."""

import torch
from torch import Tensor

from pyg_planetoid.gnn.teacher import Teacher
from pyg_planetoid.selection.metrics import cross_entropies

_MEMORY = 0.7  # of a judge's mean logits at each sight, which averages out dropout
_SHARES = -0.5, 1.5, 8  # of the teacher in a blend; half of them are above a half
_SIZES = -2.5, 3.0, 12  # of logits, as powers of 2
_DOUBT = 2.0  # the judges' log-loss is divided by this, since they are asked again and again


def calibrated_losses(
    logits: Tensor, answers: Tensor, weights: Tensor, multi_label: bool
) -> Tensor:
    """The weighted log-loss of ``[..., L, C]`` logits, each at the temperature that suits it."""
    sizes = torch.logspace(*_SIZES, base=2, device=logits.device)
    scaled = _unit(logits, multi_label)[..., None, :, :] * sizes[:, None, None]
    losses = cross_entropies(scaled, answers.expand_as(scaled), multi_label)
    return (losses @ weights).amin(dim=-1)


def _unit(logits: Tensor, multi_label: bool) -> Tensor:
    logits = logits if multi_label else logits - logits.mean(dim=-1, keepdim=True)
    return logits * logits.square().mean(dim=(-2, -1), keepdim=True).add(1e-12).rsqrt()


class Trust(torch.nn.Module):
    """Compares blends of the teacher's logits and the model's on held-out labels.

    Attributes:
        value: From 0 to 1: twice the probability that the best blend is mostly the teacher's,
            and at most 1. It stays near 1 until the labels show that the model knows better.
    """

    index: Tensor
    slot: Tensor
    answers: Tensor
    weights: Tensor
    taught: Tensor
    sums: Tensor
    value: Tensor

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        judges, self._multi_label = teacher.judges, teacher.train.multi_label
        slot = judges.index.new_full((len(teacher.targets),), len(judges))
        slot[judges.index] = torch.arange(len(judges), device=slot.device)
        self.register_buffer("index", judges.index.clone())
        self.register_buffer("slot", slot)
        self.register_buffer("answers", judges.y.clone())
        self.register_buffer("weights", teacher.weigh(judges.y))
        self.register_buffer("taught", _unit(teacher.logits, self._multi_label))
        # The last column sums the weights, and the last row takes the nodes that are no judges.
        self.register_buffer("sums", judges.y.new_zeros(len(judges) + 1, judges.y.size(1) + 1))
        self.register_buffer("value", judges.y.new_ones(()))

    def see(self, logits: Tensor, n_id: Tensor | None) -> None:
        """Takes note of the model's logits for the nodes ``n_id``, by default all."""
        if n_id is None:
            logits, n_id = logits[self.index], self.index
        slots = self.slot[n_id]
        # A step that overflows under mixed precision is skipped, and must leave no trace here.
        seen = torch.nn.functional.pad(logits.nan_to_num(0.0, 0.0, 0.0), (0, 1), value=1.0)
        self.sums.index_copy_(0, slots, seen.add_(self.sums[slots], alpha=_MEMORY))

    def update(self) -> None:
        sums, weight = self.sums[:-1, :-1], self.sums[:-1, -1:]
        own = torch.where(weight > 0, sums / weight.clamp(min=1), self.taught)
        shares = torch.linspace(*_SHARES, device=own.device)
        blends = _unit(own, self._multi_label).lerp(self.taught, shares[:, None, None])
        losses = calibrated_losses(blends, self.answers, self.weights, self._multi_label)
        chances = (-losses / _DOUBT).softmax(dim=0)
        self.value.copy_((2 * chances[len(shares) // 2 :].sum()).clamp(max=1))
