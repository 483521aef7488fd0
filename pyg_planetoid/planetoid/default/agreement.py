"""What the features of linked nodes say of each other, which takes no labels of those nodes."""

from typing import NamedTuple

from torch import Tensor

from pyg_planetoid.propagation.adjacency import Adjacency
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.selection.folds import Folds

_WALKS = 50_000
_SURE, _POSSIBLE = 5.0, 2.0  # standard errors
ALIKE = 0.5  # the correlation of neighbours' classes from which smoothing is expected to help


class Agreement(NamedTuple):
    """Two numbers from 0 to 1. They rest on all nodes, so they are sure where few labels are not.

    Attributes:
        related: How surely the features of nearby nodes have to do with each other.
        alike: How far it remains possible that like nodes link. Features that tell the classes
            apart, and yet do not agree along edges, rule it out.
    """

    related: float
    alike: float

    @classmethod
    def of(
        cls,
        logits: Tensor,
        walker: RandomWalker,
        adjacency: Adjacency,
        informed: Tensor,
        folds: Folds,
    ) -> "Agreement":
        """From a feature classifier's ``[N, copies, C]`` logits, one and two steps apart."""
        usable, own = informed.index_fill(0, folds.train.index, 0), logits[:, 0]
        starts = usable.nonzero().view(-1)
        starts = starts[:: 1 + len(starts) // _WALKS]
        centred = (own - own[starts].mean(dim=0)) * usable[:, None]
        walks = walker.walk(starts, 2, check=False)
        products = (centred[walks[:, :1]] * centred[walks[:, 1:]]).sum(dim=2)
        products *= walks[:, 1:] != walks[:, :1]
        errors = products.sum(dim=0).abs() / products.norm(dim=0).clamp(min=1e-20)
        related = min(float(errors.max()) / _SURE, 1.0) ** 2

        # If linked nodes always had one class, each product would be the variance between classes.
        products = (centred[starts] * adjacency.mean(centred, starts)).sum(dim=1)
        count = float(adjacency.mean(usable[:, None], starts).sum())
        expected = count * _between_classes(logits, folds)
        error = 2**0.5 * products.norm()  # an edge counts at both ends
        most = float(products.sum() + _POSSIBLE * error) / expected if expected > 0 else 1.0
        return cls(related, min(max(most / ALIKE, 0.0), 1.0))


def _between_classes(logits: Tensor, folds: Folds) -> float:
    """The mean product of the centred logits of two held-out nodes that share a class."""
    held, answers = folds.judged(logits[folds.held_out.index]), folds.answers()
    others = logits[folds.unlabelled]
    held = held - others.mean(dim=0)[folds.copy]
    sizes, squares = answers.sum(dim=0), held.square().sum(dim=1) @ answers
    products = ((answers.T @ held).square().sum(dim=1) - squares) / (sizes * (sizes - 1))
    shares = others[:, 0].argmax(dim=1).bincount(minlength=len(sizes)) / len(others)
    return float((shares * products)[sizes > 1].sum())
