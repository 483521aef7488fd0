"""An additive model of a model: how much each label and feature adds to a node's log-odds.

It is a ridge regression of the model's own log-probabilities, so it serves for every method, and
follows what the model has learnt: also that unlike nodes link, or that middling values matter.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pyg_planetoid.data.labels import check_classes
from pyg_planetoid.labelling.columns import some_of
from pyg_planetoid.labelling.nearby import Nearby, find_nearby, largest_entries
from pyg_planetoid.labelling.view import View
from pyg_planetoid.train.method import method_named

SAMPLE, PENALTY, STEPS = 6000, 0.3, 20
#: Labels one, two, three and more hops away each have effects of their own.
DISTANCES = 4
MAX_WEIGHTS = 2**25
_NEARBY_SCALE = 2.0  # A mean of rows is shorter than a row, and would be penalised more.


@dataclass(frozen=True)
class Parts:
    """The evidence on ``B`` nodes. A weight is what it adds to the log-odds of the top class.

    Attributes:
        nearby: The labels around them.
        label_weight: ``[B, MAX_LABELS]``, for each of those.
        column: ``[B, K]`` the heaviest columns of ``x``, or -1. ``LINKS`` is the degree.
        is_own: Whether each is the node's own, or that of the nodes around it.
        weight: Their weights.
        rank: For a number, the share of nodes with a lower one; NaN for a word.
        value: An own number itself; otherwise 0.
    """

    nearby: Nearby
    label_weight: np.ndarray
    column: np.ndarray
    is_own: np.ndarray
    weight: np.ndarray
    rank: np.ndarray
    value: np.ndarray


LINKS = -2


@dataclass(frozen=True)
class _Design:
    """The regression's rows: ``[own @ features, around @ features, rest]``, left unmultiplied."""

    features: sparse.csr_array
    own: sparse.csr_array
    around: sparse.csr_array
    rest: sparse.csr_array
    ranks: np.ndarray

    def times(self, weights: np.ndarray) -> np.ndarray:
        own, around, rest = np.split(weights, [(width := self.features.shape[1]), 2 * width])
        return (
            self.own @ (self.features @ own)
            + self.around @ (self.features @ around)
            + self.rest @ rest
        )

    def transposed_times(self, rows: np.ndarray) -> np.ndarray:
        parts = [self.features.T @ (mix.T @ rows) for mix in (self.own, self.around)]
        return np.vstack([*parts, self.rest.T @ rows])


class Surrogate:
    """Fits itself to ``probabilities`` on a sample of the nodes.

    Args:
        view: The graph.
        probabilities: What the model says of each node.
        method: The model's method, which tells what it can have read; ``None`` for any model.

    Attributes:
        fidelity: The share of the variance of the log-probabilities that it accounts for.
    """

    def __init__(self, view: View, probabilities: Tensor, method: str | None) -> None:
        self._view, self._probabilities = view, probabilities
        self._uses_graph = method is None or not method_named(method).inductive
        self._uses_degree = method in (None, "auto")
        reads_features = method is None or method_named(method).reads_features
        self._columns = view.columns if reads_features else None
        count = self._num_classes = check_classes(view.known, probabilities.size(1))
        rows, classes = view.known.one_hot(count).numpy().nonzero()
        entries = np.ones(len(rows), np.float32), (view.known.index.numpy()[rows], classes)
        self._y = sparse.csr_array(entries, shape=(view.num_targets, count))
        self._degrees = np.sort(view.degree[some_of(view.num_targets, SAMPLE)])
        numbers = len(self._columns.numbers) if self._columns else 0
        self._waves = int(np.clip(256 // max(numbers, 1), 1, 4))
        self._num_words = len(self._columns.words) if self._columns else 0

        ranks = (
            self._columns.read(some_of(view.num_targets, SAMPLE))[1]
            if self._columns and numbers
            else np.zeros((1, 0))
        )
        self._usual = self._wave(ranks).mean(axis=0)

        self._weights: np.ndarray | None = None
        self.fidelity = 0.0
        if (2 * self._num_words + (DISTANCES + 1) * count) * count > MAX_WEIGHTS:
            self._columns = None  # With thousands of classes, a label speaks for its own class.
            return
        nodes = np.flatnonzero(~view.is_known.numpy())  # A model may only repeat the others.
        nodes = nodes if 10 * len(nodes) >= view.num_targets else np.arange(view.num_targets)
        nodes = nodes[some_of(len(nodes), SAMPLE)]
        chances = probabilities[torch.from_numpy(nodes)].float().clamp(1e-4, 1 - 1e-4)
        if view.multi_label or count == 1:
            targets = chances.logit().numpy()
        else:
            targets = (chances.log() - chances.log().mean(dim=1, keepdim=True)).numpy()
        self._weights, self.fidelity = _regress(self._design(nodes, self._nearby(nodes)), targets)

    def parts(self, nodes: np.ndarray, count: int) -> Parts:
        """The labels around ``nodes``, and the ``count`` features that weigh most for each."""
        nearby = self._nearby(nodes, with_paths=True)
        chances = self._probabilities[torch.from_numpy(nodes)].float()
        top, classes = (part.numpy() for part in chances.topk(min(2, self._num_classes)))
        best, rival = classes[:, 0], classes[:, -1]
        rivalry = (top[:, -1] / (1 - top[:, 0]).clip(1e-6)).clip(0, 1)
        rivalry *= not self._view.multi_label and self._num_classes > 1

        def effect(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            if self._weights is None:
                return (columns % self._num_classes == best[rows]) / np.float32(2)
            return (
                self._weights[columns, best[rows]]
                - rivalry[rows] * self._weights[columns, rival[rows]]
            )

        design = self._design(nodes, nearby)
        width = design.features.shape[1]
        rows, slots, shares, columns = self._label_entries(nearby)
        first = 0 if self._weights is None else 2 * width + self._waves
        label_weight = np.zeros_like(nearby.label_weight)
        np.add.at(label_weight, (rows, slots), shares * effect(rows, first + columns))

        blocks = [design.own @ design.features, design.around @ design.features]
        terms = sparse.hstack([*blocks, design.rest[:, : self._waves]], format="csr")
        rows = np.repeat(np.arange(len(nodes)), np.diff(terms.indptr))
        terms.data *= effect(rows, terms.indices) * (self._weights is not None)
        # The waves of one number add up to one piece of evidence.
        side, place = np.divmod(terms.indices, max(width, 1))
        side[terms.indices >= 2 * width] = 2
        place -= np.where(place >= self._num_words, (place - self._num_words) % self._waves, 0)
        terms.indices[:] = np.where(side == 2, 2 * width, side * width + place)
        if self._waves > 1:
            terms.has_canonical_format = False
            terms.sum_duplicates()
        found, weight = largest_entries(terms, count)
        return self._named(nodes, nearby, design, label_weight, found, weight)

    def classes_of(self, node: int) -> list[int]:
        """The known classes of a node."""
        return self._y.indices[self._y.indptr[node] : self._y.indptr[node + 1]].tolist()

    def _named(
        self, nodes: np.ndarray, nearby: Nearby, design: _Design, *found: np.ndarray
    ) -> Parts:
        """Turns columns of the design back into columns of ``x``."""
        (label_weight, terms, weight), width = found, design.features.shape[1]
        is_links, is_own = terms == 2 * width, (terms < width) | (terms == 2 * width)
        column, rank = np.full(terms.shape, -1), np.full(terms.shape, np.nan)
        value = np.where(is_links, self._view.degree[nodes, None], 0).astype(np.float32)
        if self._columns is not None and width:
            place = terms % width
            of_x = np.append(self._columns.words, np.repeat(self._columns.numbers, self._waves))
            column = np.where(terms < 0, -1, of_x[place])
            rows, slots = np.nonzero((terms >= 0) & (place >= self._num_words))
            number = (place[rows, slots] - self._num_words) // self._waves
            own = (design.own @ design.ranks)[rows, number]
            around = (design.around @ design.ranks)[rows, number] / _NEARBY_SCALE
            rank[rows, slots] = np.where(is_own[rows, slots], own, around)
            if len(rows):
                numbers = self._columns.raw(nodes)[:, self._columns.numbers].toarray()
                value[rows, slots] += np.where(terms[rows, slots] < width, numbers[rows, number], 0)
        column[is_links] = LINKS
        rank = np.where(is_links, self._degree_rank(nodes)[:, None], rank)
        return Parts(nearby, label_weight, column, is_own, weight, rank, value)

    def _nearby(self, nodes: np.ndarray, with_paths: bool = False) -> Nearby:
        return find_nearby(self._view, nodes, with_paths, search=self._uses_graph)

    def _design(self, nodes: np.ndarray, nearby: Nearby) -> _Design:
        count, (rows, slots) = len(nodes), np.nonzero(nearby.nodes >= 0)
        read, places = np.unique(np.append(nodes, nearby.nodes[rows, slots]), return_inverse=True)
        shape = count, len(read)
        own = sparse.csr_array(
            (np.ones(count, np.float32), (np.arange(count), places[:count])), shape
        )
        shares = _NEARBY_SCALE * _shares(nearby.node_weight)[rows, slots]
        around = sparse.csr_array((shares, (rows, places[count:])), shape)
        features, ranks = (
            sparse.csr_array((len(read), 0), dtype=np.float32),
            np.zeros((len(read), 0)),
        )
        if self._columns is not None:
            words, ranks = self._columns.read(read)
            features = sparse.hstack(
                [words, sparse.csr_array(self._wave(ranks) - self._usual)], format="csr"
            )

        rows, _, shares, columns = self._label_entries(nearby)
        labels = sparse.csr_array(
            (shares, (rows, columns)), (count, (DISTANCES + 1) * self._num_classes)
        )
        links = self._wave(self._degree_rank(nodes)[:, None]) * self._uses_degree
        rest = sparse.hstack([sparse.csr_array(links), labels], format="csr")
        return _Design(features, own, around, rest, ranks)

    def _label_entries(self, nearby: Nearby) -> tuple[np.ndarray, ...]:
        """A label's share counts once for its class, and once for its class at its distance."""
        rows, slots = np.nonzero(nearby.labelled >= 0)
        found = self._y[nearby.labelled[rows, slots]].tocoo()
        rows, slots = rows[found.row], slots[found.row]
        far = found.col + self._num_classes * nearby.hops[rows, slots].clip(1, DISTANCES)
        shares = _shares(nearby.label_weight)[rows, slots]
        return *(np.tile(part, 2) for part in (rows, slots, shares)), np.append(found.col, far)

    def _degree_rank(self, nodes: np.ndarray) -> np.ndarray:
        degrees, degree = self._degrees, self._view.degree[nodes]
        return (degrees.searchsorted(degree) + degrees.searchsorted(degree, "right")) / (
            2 * len(degrees)
        )

    def _wave(self, ranks: np.ndarray) -> np.ndarray:
        """Cosines of each rank, which add up to any smooth curve."""
        waves = np.arange(1, self._waves + 1, dtype=np.float32)
        scale = 0.5 / waves / max(ranks.shape[1] / 16, 1) ** 0.5
        found = np.cos(np.float32(np.pi) * ranks[:, :, None].astype(np.float32) * waves) * scale
        return found.reshape(len(ranks), -1)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True).clip(1e-37)


def _regress(design: _Design, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge regression with an intercept, by conjugate gradients for all classes at once."""
    residual = targets - targets.mean(axis=0)
    variance = float(np.square(residual).sum())
    gradient = direction = design.transposed_times(residual)
    weights, size = np.zeros_like(gradient), np.square(gradient).sum(axis=0)
    for _ in range(STEPS):
        change = design.times(direction)
        change -= change.mean(axis=0)
        curvature = np.square(change).sum(axis=0) + PENALTY * np.square(direction).sum(axis=0)
        step = size / curvature.clip(1e-12)
        weights += step * direction
        residual -= step * change
        gradient = design.transposed_times(residual) - PENALTY * weights
        before, size = size, np.square(gradient).sum(axis=0)
        direction = gradient + size / before.clip(1e-12) * direction
    return weights, max(1 - float(np.square(residual).sum()) / max(variance, 1e-9), 0.0)
