"""Which nodes to label next."""

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import normalize
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.numbers import check_count, check_seed
from pyg_planetoid.labelling.likeness import Likeness, kernel_between, ridge
from pyg_planetoid.labelling.view import View
from pyg_planetoid.train.api import predict

#: How many nodes stand for the graph, how many compete for a pick, and the most picks in a round.
WITNESSES, CANDIDATES, ROUND = 2000, 800, 250
#: The Gaussian process: its kernel's sharpness, and the variance of one label.
SHARPNESS, NOISE = 2.0, 0.3
#: A node counts by this power of its uncertainty.
UNCERTAINTY_POWER = 3
#: What twice the degree is worth beside the cosine to a cluster's centre.
DEGREE_BONUS = 0.01


@torch.no_grad()
def suggest(
    model: Module | None,
    data: Data | HeteroData,
    k: int,
    *,
    find: int | str | None = None,
    among: Tensor | None = None,
    seed: int = 0,
    split: int | None = None,
) -> Tensor:
    """Returns the ``k`` unlabelled nodes whose labels would teach a model most, the best first.

    The first picks are typical, well linked nodes, one from each cluster of the features smoothed
    over the graph. Later ones each remove the most variance, in a Gaussian process over those
    features, from the nodes of which the model is unsure. So no two picks say the same thing.

    Args:
        model: A fitted model, or ``None``, as before there are labels.
        data: The graph. Nodes with a label under ``train_mask`` or ``val_mask`` are not picked,
            and no other label is read.
        k: How many nodes. There are fewer only if no more are unlabelled.
        find: A class, by name or number. The picks are then its likeliest members, still spread
            out. This needs a model.
        among: ``[N]`` booleans: the nodes that may be picked. By default, all.
        seed: Fixes every draw.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.

    Returns:
        A ``LongTensor`` on the device of ``data``.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import suggest
        >>> data = KarateClub()[0]
        >>> nodes = suggest(None, data, 3)
        >>> len(nodes), bool(data.train_mask[nodes].any())
        (3, False)
    """
    view, k = View(data, split, model), check_count("k", k, minimum=0)
    probabilities = None if model is None else predict(model, data, split=split).cpu()
    picks = pick(view, Likeness(view), probabilities, k, find=find, among=among, seed=seed)
    return picks.to(view.task.device)


def pick(
    view: View,
    likeness: Likeness,
    probabilities: Tensor | None,
    k: int,
    *,
    find: int | str | None = None,
    among: Tensor | None = None,
    seed: int = 0,
) -> Tensor:
    """:func:`suggest`, from what the model says of each node."""
    is_open = ~view.is_known
    if among is not None:
        if not isinstance(among, Tensor) or (among.dtype, among.shape) != (
            torch.bool,
            is_open.shape,
        ):
            raise ValueError(f"'among' must be a tensor of {len(is_open)} booleans")
        is_open &= among.cpu()
    if find is not None and probabilities is None:
        raise ValueError("to find the members of a class, train a model first, and give it")
    k, picker = min(k, int(is_open.sum())), _Picker(view, likeness, is_open, check_seed(seed))
    if probabilities is not None and find is not None:
        wanted = probabilities[:, view.class_number(find, probabilities.size(1))]
        while len(picker.picks) < k:
            picker.hunt(wanted, min(k - len(picker.picks), ROUND))
        return picker.picks

    has_classes = len(view.known.y.unique(dim=0)) > 1 if len(view.known) else False
    if k and (not has_classes or (probabilities is None and 2 * len(view.known) < k)):
        picker.cover(min(k, 2 * ROUND))
    weight = torch.ones(view.num_targets)
    if has_classes:
        guess = _quick_guess(view, likeness) if probabilities is None else probabilities
        weight = _uncertainty(guess, view.multi_label) ** UNCERTAINTY_POWER + 1e-4
    while len(picker.picks) < k:
        picker.inform(weight, min(k - len(picker.picks), ROUND))
    return picker.picks


def _uncertainty(probabilities: Tensor, multi_label: bool) -> Tensor:
    """One less the margin between the two likeliest answers."""
    if multi_label or probabilities.size(1) == 1:
        return 1 - (2 * probabilities - 1).abs().amin(dim=1)
    return 1 + probabilities.topk(2).values.diff()[:, 0]


def _quick_guess(view: View, likeness: Likeness) -> Tensor:
    """A ridge classifier, which stands in where there are labels and no model."""
    y = view.known.one_hot(view.known.num_classes)
    fitted = likeness.around @ ridge(likeness.around[view.known.index], y, 0.5) + y.mean(dim=0)
    return fitted.clamp(0, 1) if view.multi_label else (8 * fitted).softmax(dim=1)


class _Picker:
    """Each method adds ``count`` nodes to ``picks``, judged on samples of the graph."""

    def __init__(self, view: View, likeness: Likeness, is_open: Tensor, seed: int) -> None:
        self._known, self._is_open = view.known.index, is_open
        self._degree = torch.from_numpy(view.degree[: view.num_targets]) + 1.0
        self._generator = torch.Generator().manual_seed(seed)
        # A node's own numbers are exact, where its few words are only a sample of its subject.
        own_weight = 0.5 if view.columns is not None and len(view.columns.numbers) else 0.0
        self._vectors = lambda nodes: likeness.of(nodes, own_weight)
        self.picks = torch.zeros(0, dtype=torch.long)

    def cover(self, count: int) -> None:
        """Spherical k-means, in which the known nodes are centres that stay where they are."""
        z = self._vectors(self._draw(torch.ones_like(self._degree), max(WITNESSES, 8 * count)))
        taken = torch.cat([z @ self._settled().T, torch.full((len(z), 1), -1.0)], dim=1).amax(dim=1)
        nearest, starts = taken, []
        for _ in range(count):  # greedy k-means++
            tried = self._draw((1 - nearest).clamp(min=1e-6), 4)
            reached = torch.maximum(z[tried] @ z.T, nearest)
            best = reached.sum(dim=1).argmax()
            nearest = reached[best]
            starts.append(tried[best])
        centres = z[torch.stack(starts)]
        for _ in range(8):
            cosine, cluster = (z @ centres.T).max(dim=1)
            centres = normalize(
                (1e-6 * centres).index_add_(0, cluster, z * (cosine > taken)[:, None])
            )
        centres = centres[cluster.bincount(minlength=count).argsort(descending=True, stable=True)]

        candidates = self._draw(self._is_open * self._degree, 20_000)
        worth = (
            centres @ self._vectors(candidates).T + DEGREE_BONUS * self._degree[candidates].log2()
        )
        chosen = []
        for row in worth:
            chosen.append(int(row.argmax()))
            worth[:, chosen[-1]] = -torch.inf
        self._take(candidates[chosen])

    def inform(self, weight: Tensor, count: int) -> None:
        """Greedily lowers the weighted variance of a Gaussian process (Cohn et al. 1996)."""
        candidates = self._draw(self._is_open * weight * self._degree**2, CANDIDATES)
        witnesses = self._draw(torch.ones_like(weight), WITNESSES)
        z, settled = self._vectors(torch.cat([candidates, witnesses])), self._settled()
        prior = kernel_between(settled, settled, SHARPNESS) + NOISE * torch.eye(len(settled))
        seen, size = kernel_between(settled, z, SHARPNESS), len(candidates)
        covariance = kernel_between(z[:size], z, SHARPNESS)
        covariance -= torch.linalg.solve(prior, seen[:, :size]).T @ seen
        among, reach = (
            covariance[:, :size].contiguous(),
            covariance[:, size:] * weight[witnesses].sqrt(),
        )
        gains = reach @ reach.T
        chosen: list[int] = []
        for _ in range(count):
            worth = gains.diagonal() / (among.diagonal() + NOISE)
            worth[chosen] = -torch.inf
            chosen.append(best := int(worth.argmax()))
            part = among[best] / (among[best, best] + NOISE)
            lost = gains[best] - gains[best, best] / 2 * part
            gains.addr_(part, lost, alpha=-1).addr_(lost, part, alpha=-1)
            among.addr_(part, among[best].clone(), alpha=-1)
        self._take(candidates[chosen])

    def hunt(self, probability: Tensor, count: int) -> None:
        """The likeliest nodes, of which each halves the worth of its very twins."""
        size = min(int(self._is_open.sum()), CANDIDATES)
        worth, candidates = probability.where(self._is_open, -1).topk(size)
        z, worth, chosen = self._vectors(candidates), worth.double() + 1e-12, []
        for _ in range(count):
            chosen.append(best := int(worth.argmax()))
            worth *= 1 - kernel_between(z[best : best + 1], z, 50.0)[0] / 2
            worth[chosen] = -1
        self._take(candidates[chosen])

    def _settled(self) -> Tensor:
        """The vectors of the nodes that have a label or will get one, or of a sample of them."""
        some = self._known[self._draw(torch.ones(len(self._known)), 1000)]
        return self._vectors(torch.cat([some, self.picks[-1000:]]))

    def _draw(self, weight: Tensor, count: int) -> Tensor:
        """Without replacement, and none of weight 0 (Efraimidis and Spirakis 2006)."""
        keys = weight / torch.empty(len(weight)).exponential_(generator=self._generator).add_(1e-12)
        return keys.topk(min(count, int(weight.count_nonzero()))).indices

    def _take(self, nodes: Tensor) -> None:
        self._is_open[nodes] = False
        self.picks = torch.cat([self.picks, nodes])
