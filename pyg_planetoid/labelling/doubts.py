"""Which known labels may be wrong."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import normalize, pad
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.labels import check_classes
from pyg_planetoid.labelling.columns import some_of
from pyg_planetoid.labelling.likeness import Likeness, kernel_between, ridge
from pyg_planetoid.labelling.nearby import find_nearby
from pyg_planetoid.labelling.view import View
from pyg_planetoid.runtime.run import History
from pyg_planetoid.selection.estimate import HeldOut
from pyg_planetoid.train.api import predict

#: The share of labels that is taken to be wrong before any is looked at.
WRONG = 0.1
#: A label is doubtful from this chance of being wrong, if another class is likelier.
DOUBTFUL = 0.3
_OWN_WEIGHT, _BLOCK, _SAMPLE = 0.8, 1000, 6000


@dataclass(frozen=True)
class Doubts:
    """The known labels, with the most doubtful first.

    Attributes:
        nodes: ``[L]`` the nodes. It is empty if the labels cannot be judged.
        wrong: ``[L]`` the chance that each one's label is wrong, if a tenth of all are.
        looks_like: ``[L]`` the likeliest class that it was not given.
        count: How many, from the first, deserve a check.
        note: Why the labels cannot be judged, or what limits the judgement; or ``None``.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, doubtful_labels, fit
        >>> data = KarateClub()[0]
        >>> history = fit(model := build_model("relational", data), data)
        >>> doubtful_labels(model, data).note[:27]  # one label a class
        'The labels cannot be judged'
    """

    nodes: Tensor
    wrong: Tensor
    looks_like: Tensor
    count: int
    note: str | None


@torch.no_grad()
def doubtful_labels(
    model: Module,
    data: Data | HeteroData,
    history: History | None = None,
    *,
    split: int | None = None,
) -> Doubts:
    """Ranks the known labels by the chance that they are wrong.

    A model repeats the labels that it was trained on, so each is judged by evidence that has
    not seen it: the labels of nodes like it, the labels near it, and what the model says of other
    nodes with such features. Each kind of evidence counts by how well it predicts all the labels.

    Args:
        model: A fitted model.
        data: Its graph. The labels under ``train_mask`` and ``val_mask`` are judged.
        history: What ``fit`` returned. Its out-of-fold predictions are further evidence.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, doubtful_labels, fit
        >>> data = KarateClub()[0]
        >>> data.train_mask[:], data.y[16] = True, 0  # a wrong label
        >>> history = fit(model := build_model("relational", data), data)
        >>> int(doubtful_labels(model, data).nodes[0])
        16
    """
    view, unseen = View(data, split, model), history.held_out if history else None
    return judge(view, Likeness(view), predict(model, data, split=split).cpu(), unseen)


def judge(view: View, likeness: Likeness, probabilities: Tensor, unseen: HeldOut | None) -> Doubts:
    """:func:`doubtful_labels`, from all probabilities and from those of some held-out nodes."""
    y = view.known.one_hot(check_classes(view.known, probabilities.size(1)))
    has_class = y.any(dim=1)
    nodes, y = view.known.index[has_class], y[has_class]
    counts = y.sum(dim=0)
    if (counts > 1).sum() < 2:
        return _no_judgement("fewer than two classes have two labels")
    jury = _Jury(y)

    # These witnesses know nothing of the label in question, so they can be put to the test.
    z = likeness.of(nodes, _OWN_WEIGHT)
    trust = 1 - jury.wrong(jury.weigh(_left_out(z, y, torch.ones(len(y)))))
    blind = jury.weigh(_left_out(z, y, trust.clamp(min=0.05) ** 2))
    blind += jury.weigh(_votes_nearby(view, nodes, y))
    if unseen is not None:
        held = torch.isin(unseen.labels.index, nodes)
        rows, said = (
            torch.searchsorted(nodes, unseen.labels.index[held]),
            unseen.probabilities[held].clamp(min=1e-4),
        )
        blind += jury.weigh(torch.zeros_like(y).index_copy(0, rows, said.log() - jury.prior.log()))
    if not jury.convinced(jury.weigh(blind)):
        return _no_judgement("the other labels predict a label no better than chance")

    others = torch.from_numpy(some_of(view.num_targets, _SAMPLE))
    sample = likeness.of(others, _OWN_WEIGHT)
    total = blind + jury.weigh(z @ ridge(sample, probabilities[others], 10.0))
    if likeness.own is not None:
        axes = ridge(likeness.own[others], probabilities[others], 10.0)
        total += jury.weigh(likeness.own[nodes] @ axes)

    # Those say much the same, and count as one. The last speaks only where unlike nodes link.
    total = jury.weigh(total)
    total += jury.weigh(-_said_of_neighbours(view, nodes, probabilities))

    opinion = jury.weigh(total)
    wrong, order = jury.wrong(opinion).sort(descending=True, stable=True)
    chances = jury.chances(opinion)
    best, looks_like = (chances * (1 - y)).max(dim=1)
    is_listed = (wrong > DOUBTFUL) & (best > (chances * y).amax(dim=1))[order]
    first = (~is_listed).int().argsort(stable=True)
    note = None
    if few := int(((counts > 0) & (counts < 3)).sum()):
        note = (
            f"{few} of the classes {'has' if few == 1 else 'have'} only one or two labels. "
            "Those cannot be told well from mistakes."
        )
    order = order[first]
    return Doubts(nodes[order], wrong[first], looks_like[order], int(is_listed.sum()), note)


class _Jury:
    """Turns scores into evidence. A wrong label is taken to be drawn from all labels at random."""

    def __init__(self, y: Tensor) -> None:
        self._y, self.prior = y, (y.sum(dim=0) + 1e-3) / y.sum()
        self._by_chance = y @ self.prior

    def chances(self, evidence: Tensor) -> Tensor:
        return (evidence + self.prior.log()).softmax(dim=1)

    def wrong(self, evidence: Tensor) -> Tensor:
        return WRONG / self._gain(evidence)

    def weigh(self, scores: Tensor) -> Tensor:
        """``scores`` times the factor under which the labels are likeliest."""
        scores = scores - scores.mean(dim=1, keepdim=True)
        scores = scores / scores.square().mean().sqrt().clamp(min=1e-9)
        rows = torch.from_numpy(some_of(len(scores), _SAMPLE))
        factors = [0.0, *(2 ** (step / 2) for step in range(-6, 7))]
        return scores * max(
            factors, key=lambda f: float(self._gain(f * scores[rows], rows).log().sum())
        )

    def convinced(self, evidence: Tensor) -> bool:
        """Whether the labels are at least 20 times as likely with the evidence as without."""
        return float(self._gain(evidence).log().sum()) > 3

    def _gain(self, evidence: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        given = (self.chances(evidence) * self._y[rows]).sum(dim=1)
        return (1 - WRONG) * given / self._by_chance[rows] + WRONG


def _no_judgement(reason: str) -> Doubts:
    none = torch.zeros(0, dtype=torch.long)
    return Doubts(none, none.float(), none, 0, f"The labels cannot be judged: {reason}.")


def _left_out(z: Tensor, y: Tensor, trust: Tensor) -> Tensor:
    """Kernel ridge regression's leave-one-out predictions, in closed form, block by block."""
    scores, centred = torch.empty_like(y), y - y.mean(dim=0)
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))
    for rows in order.tensor_split(1 + len(y) // _BLOCK):
        inverse = (kernel_between(z[rows], z[rows], 1.0) + (1 / trust[rows]).diag()).inverse()
        scores[rows] = centred[rows] - inverse @ centred[rows] / inverse.diagonal()[:, None]
    return scores


def _votes_nearby(view: View, nodes: Tensor, y: Tensor) -> Tensor:
    nearby = find_nearby(view, nodes.numpy())
    row = torch.full((view.num_targets + 1,), len(y)).index_copy(0, nodes, torch.arange(len(y)))
    padded, votes = pad(y / y.sum(dim=0).clamp(min=1), (0, 0, 0, 1)), torch.zeros_like(y)
    for others, weight in zip(nearby.labelled.T, nearby.label_weight.T, strict=True):
        votes += padded[row[torch.tensor(others).long()]] * torch.tensor(weight)[:, None]
    return (votes + 0.1 * votes.sum(dim=1).median() + 1e-9).log()


def _said_of_neighbours(view: View, nodes: Tensor, probabilities: Tensor) -> Tensor:
    parts = []
    for rows in nodes.split(_BLOCK):
        others = torch.from_numpy(view.neighbours(rows.numpy(), 16)).long()
        counts = (others >= 0) & (others < view.num_targets)
        parts.append((probabilities[others * counts] * counts[:, :, None]).sum(dim=1))
    return normalize(torch.cat(parts), p=1)
