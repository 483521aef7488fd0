"""The report's plots, for matplotlib. Each draws on ``ax`` or on a new figure, and returns it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from pyg_planetoid.report.palette import class_colors
from pyg_planetoid.report.projection import project
from pyg_planetoid.runtime.run import History
from pyg_planetoid.selection.scores import score_predictions

Names = Sequence[str] | None


def plot_embedding(
    z: Tensor, y: Tensor | None = None, class_names: Names = None, *, ax: Any = None
) -> Any:
    """A map of the ``[N, D]`` vectors ``z``, coloured by the classes ``y``; -1 is grey.

    Args:
        z: The vectors. Those at a small angle lie close.
        y: ``[N]`` classes, or ``None`` for no colours.
        class_names: A name for each class; by default its number.
        ax: The matplotlib ``Axes`` to draw on; by default those of a new figure.

    Returns:
        The ``Axes``.

    Example:
        >>> import torch
        >>> from pyg_planetoid import plot_embedding
        >>> ax = plot_embedding(torch.rand(20, 8), torch.arange(20) % 2, ["even", "odd"])
        >>> len(ax.collections)
        2
    """
    classes = np.full(len(z), -1) if y is None else y.cpu().numpy().reshape(-1)
    if len(classes) != len(z):
        raise ValueError(f"'y' must hold one class for each of the {len(z)} rows of 'z'")
    names = _names(class_names, classes.max() + 1)
    ax, points, colors = _axes(ax), project(z), [*class_colors(len(names)), "#c4c9d1"]
    dots = {
        c: ax.scatter(*points[classes == c].T, s=8, c=colors[c], lw=0) for c in np.unique(classes)
    }
    if shown := [c for c in dots if c >= 0]:
        place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "markerscale": 2}
        legend = ax.legend([dots[c] for c in shown], list(map(str, shown)), **place)
        for text, c in zip(legend.get_texts(), shown, strict=True):
            text.set_text(names[c])  # given at once, a name with "_" in front may be left out
    ax.set(xticks=[], yticks=[])
    return ax


def plot_history(history: History, *, ax: Any = None) -> Any:
    """The learning curves in what ``fit`` returned.

    Args:
        history: That record.
        ax: The matplotlib ``Axes`` to draw on; by default those of a new figure.

    Returns:
        The ``Axes``.

    Example:
        >>> from pyg_planetoid import History, plot_history
        >>> plot_history(History({"loss": [(0, 2.0), (5, 1.0)]})).get_xlabel()
        'step'
    """
    ax = _axes(ax)
    for name, points in history.curves.items():
        ax.plot(*zip(*points, strict=True), label=name)
    if history.curves:
        ax.legend()
    ax.set_xlabel("step")
    return ax


def plot_confusion(
    probabilities: Tensor, y: Tensor, class_names: Names = None, *, ax: Any = None
) -> Any:
    """The confusion matrix of ``[L, C]`` probabilities against the true classes ``y``.

    Args:
        probabilities: ``[L, C]``, for nodes whose labels the model has not seen.
        y: ``[L]``, their classes.
        class_names: A name for each class; by default its number.
        ax: The matplotlib ``Axes`` to draw on; by default those of a new figure.

    Returns:
        The ``Axes``.

    Example:
        >>> import torch
        >>> from pyg_planetoid import plot_confusion
        >>> ax = plot_confusion(torch.eye(2)[[0, 1, 1]], torch.tensor([0, 0, 1]))
        >>> ax.images[0].get_array().tolist()
        [[1, 1], [0, 1]]
    """
    confusion = score_predictions(probabilities, y).confusion
    if confusion is None:
        raise ValueError("'y' is multi-label, which has no confusion matrix")
    ax, counts, names = _axes(ax), np.array(confusion), _names(class_names, len(confusion))
    ax.imshow(counts, cmap="Blues")
    for row, column in np.argwhere(counts):
        color = "white" if counts[row, column] > counts.max() / 2 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", color=color)
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="predicted class", ylabel="true class")
    return ax


def plot_class_scores(
    probabilities: Tensor, y: Tensor, class_names: Names = None, *, ax: Any = None
) -> Any:
    """Precision, recall and F1 of each class.

    Args:
        probabilities: ``[L, C]``, for nodes whose labels the model has not seen.
        y: ``[L]``, their classes, or ``[L, C]`` of 0 and 1.
        class_names: A name for each class; by default its number.
        ax: The matplotlib ``Axes`` to draw on; by default those of a new figure.

    Returns:
        The ``Axes``.

    Example:
        >>> import torch
        >>> from pyg_planetoid import plot_class_scores
        >>> len(plot_class_scores(torch.eye(2), torch.tensor([0, 1])).patches)
        6
    """
    scores = score_predictions(probabilities, y)
    ax, names = _axes(ax), _names(class_names, len(scores.f1))
    bars = {"precision": scores.precision, "recall": scores.recall, "F1": scores.f1}
    for place, (name, values) in enumerate(bars.items()):
        ax.barh(np.arange(len(values)) + (place - 1) / 4, values, 0.25, label=name)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _axes(ax: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _names(class_names: Names, count: int) -> list[str]:
    if class_names is not None and len(class_names) < count:
        raise ValueError(f"'class_names' has {len(class_names)} names for {count} classes")
    # matplotlib reads what stands between dollar signs as mathematics.
    return [str(name).replace("$", r"\$") for name in class_names or range(count)]
