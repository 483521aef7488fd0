"""Why a node got its class."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.fingerprint import digest
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.labelling.surrogate import LINKS, Surrogate
from pyg_planetoid.labelling.view import View
from pyg_planetoid.train.api import predict
from pyg_planetoid.train.method import name_of

#: Evidence that moves the log-odds by less than this is not named.
NEGLIGIBLE = 0.02
#: Below this fidelity, an explanation says that it is rough.
ROUGH = 0.5
NO_EVIDENCE = (
    "There is no evidence on this node: no known label within reach and no feature speaks for or "
    "against a class. The probabilities are only the model's prior."
)


@dataclass(frozen=True)
class LabelEvidence:
    """A known label near the node.

    Attributes:
        node: The node that has it.
        name: That node's name.
        classes: The names of its classes.
        weight: What it adds to the log-odds of the predicted class; below 0 it speaks against.
        path: The names of the nodes on the strongest path, from the explained node to it.
    """

    node: int
    name: str
    classes: list[str]
    weight: float
    path: list[str]


@dataclass(frozen=True)
class FeatureEvidence:
    """A word, category or number of the node, or of the nodes around it.

    Attributes:
        column: Its column of ``x``; ``None`` for the node's number of links.
        name: Its name, such as ``title: neural``.
        is_own: Whether it is the node's own.
        weight: What it adds to the log-odds of the predicted class; below 0 it speaks against.
        text: All that in words, with a number's value.
    """

    column: int | None
    name: str
    is_own: bool
    weight: float
    text: str


@dataclass(frozen=True)
class Explanation:
    """What :func:`explain` found. Printing it gives a few lines of text.

    Attributes:
        node: The node's number.
        name: Its name.
        probabilities: ``[C]``, the model's.
        class_names: The name of each class.
        predicted: The likeliest class, which the weights are about.
        given: The names of the node's known classes, if it has any.
        labels: The known labels that weigh most, the heaviest first: ``LabelEvidence``.
        features: The features that weigh most, the heaviest first: ``FeatureEvidence``.
        fidelity: How much of the variance of the model's log-probabilities, over the graph, such
            weights account for; from 0 to 1.
        note: Says so if there is no evidence, or the weights are rough; otherwise ``None``.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, explain, fit
        >>> data = KarateClub()[0]
        >>> history = fit(model := build_model("relational", data), data)
        >>> explain(model, data, 11).predicted
        1
    """

    node: int
    name: str
    probabilities: Tensor
    class_names: list[str]
    predicted: int
    given: list[str]
    labels: list[LabelEvidence]
    features: list[FeatureEvidence]
    fidelity: float
    note: str | None

    def __str__(self) -> str:
        values, classes = self.probabilities.topk(min(5, len(self.class_names)))
        pairs = zip(classes.tolist(), values.tolist(), strict=True)
        lines = [f"{self.name}: " + ", ".join(f"{self.class_names[c]} {p:.0%}" for c, p in pairs)]
        lines += [f"Its known label is {'; '.join(self.given)}."] * bool(self.given)
        heading = f"for (+) and against (-) {self.class_names[self.predicted]}:"
        lines += [f"Known labels {heading}"] * bool(self.labels)
        for label in self.labels:
            way = " > ".join(label.path)
            lines.append(
                f"  {label.weight:+.2f}  {label.name} is {'; '.join(label.classes)} ({way})"
            )
        lines += [f"Features {heading}"] * bool(self.features)
        lines += [f"  {feature.weight:+.2f}  {feature.text}" for feature in self.features]
        return "\n".join([*lines, self.note] if self.note else lines)


class Explainer:
    """Explains many nodes of one graph, from what a model said of all of them.

    Args:
        view: The graph.
        probabilities: What the model said, on the CPU.
        method: Its method's name, which tells what it can have read; ``None`` for any model.
    """

    def __init__(self, view: View, probabilities: Tensor, method: str | None) -> None:
        self.view, self._probabilities = view, probabilities
        self.surrogate = Surrogate(view, probabilities, method)
        self._classes = view.class_names(probabilities.size(1))

    def __call__(self, nodes: np.ndarray, top: int) -> list[Explanation]:
        parts, view = self.surrogate.parts(nodes, top), self.view
        fidelity, found = self.surrogate.fidelity, []
        orders = np.argsort(-abs(parts.label_weight), axis=1, kind="stable")[:, :top].tolist()
        chances = self._probabilities[torch.from_numpy(nodes)]
        tables = (
            nodes,
            parts.label_weight,
            parts.column,
            parts.is_own,
            parts.weight,
            parts.rank,
            parts.value,
        )
        for row, (node, pulls, *cells) in enumerate(
            zip(*(t.tolist() for t in tables), strict=True)
        ):
            name, labels = view.name(node), []
            for slot in (slot for slot in orders[row] if abs(pulls[slot]) >= NEGLIGIBLE):
                back = parts.nearby.paths[row, slot, : parts.nearby.hops[row, slot]].tolist()
                path = [name, *map(view.name, reversed(back))]
                labels.append(
                    LabelEvidence(back[0], path[-1], self._given(back[0]), pulls[slot], path)
                )
            features = [
                self._feature(*cell)
                for cell in zip(*cells, strict=True)
                if abs(cell[2]) >= NEGLIGIBLE
            ]
            note = rough_note(fidelity)
            if not labels and all(feature.column is None for feature in features):
                features, note = [], NO_EVIDENCE
            said = chances[row], self._classes, int(chances[row].argmax()), self._given(node)
            found.append(Explanation(node, name, *said, labels, features, fidelity, note))
        return found

    def _given(self, node: int) -> list[str]:
        return [self._classes[c] for c in self.surrogate.classes_of(node)]

    def _feature(
        self, column: int, is_own: bool, weight: float, rank: float, value: float
    ) -> FeatureEvidence:
        name = "number of links"
        if column != LINKS and self.view.columns is not None:
            name = ": ".join(filter(None, self.view.columns.title(column)))
        if rank != rank:  # a word
            text = name if is_own else f"{name}, in nodes nearby"
        elif is_own:
            level = "low" if rank < 0.33 else "usual" if rank < 0.66 else "high"
            number = f"{float(f'{value:.6g}'):.0f}" if abs(value) >= 1e5 else f"{value:.5g}"
            text = f"{name} = {number.replace('nan', 'missing')} ({level})"
        else:
            text = f"{name} is {'above' if rank >= 0.5 else 'below'} the usual nearby"
        return FeatureEvidence(None if column == LINKS else column, name, is_own, weight, text)


def rough_note(fidelity: float) -> str | None:
    """A warning, if the weights say little about the model."""
    text = f"The weights are rough: they account for {fidelity:.0%} of what the model does."
    return text if fidelity < ROUGH else None


_LAST: WeakKeyDictionary[Module, tuple[list[Any], list[Any], Explainer]] = WeakKeyDictionary()


@torch.no_grad()
def explain(
    model: Module,
    data: Data | HeteroData,
    node: int | str,
    *,
    top: int = 5,
    split: int | None = None,
) -> Explanation:
    """Says why a node got its class: the known labels and the features that weigh most.

    The weights come from an additive model that is fitted to the model's own predictions. The
    first call for a model and a graph does that. Later calls take milliseconds, on a graph of any
    size, until either of the two changes.

    Args:
        model: A fitted model.
        data: The graph. The labels under ``train_mask`` and ``val_mask`` are the known ones.
        node: The node's number, or one of ``data.node_names``.
        top: The most labels, and the most features, to name.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, explain, fit
        >>> data = KarateClub()[0]
        >>> history = fit(model := build_model("relational", data), data)
        >>> explain(model, data, 11).labels[0].path
        ['11', '0']
    """
    top = check_count("top", top)
    if not isinstance(model, Module):
        raise TypeError(f"'model' must be a fitted model, got {type(model).__name__}")
    held = [value for store in getattr(data, "stores", []) for value in store.values()]
    held += [*model.parameters(), *model.buffers()]
    state = [split, *map(_state_of, held)]
    if model not in _LAST or _LAST[model][0] != state:
        view, method = View(data, split, model), None
        view.node_number(node)
        with suppress(TypeError):  # a model of the user's own
            method = name_of(model)
        # Holding the values keeps others from taking their ids.
        _LAST[model] = state, held, Explainer(view, predict(model, data, split=split).cpu(), method)
    explainer = _LAST[model][2]
    return explainer(np.array([explainer.view.node_number(node)]), top)[0]


def _state_of(value: Any) -> Any:
    """Changes if ``value`` is replaced, or is a tensor and is written to."""
    if not isinstance(value, Tensor):
        return value if isinstance(value, int) else id(value)
    if value.is_inference():  # It keeps no count of writes.
        return id(value), digest(value)
    return id(value), value._version, value.layout == torch.strided and value.data_ptr()
