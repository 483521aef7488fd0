"""An embedding of the graph, then a linear classifier on it."""

from functools import partial
from typing import Any

from torch import Tensor

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.inputs.numbers import check_positive
from pyg_planetoid.nn.graph_emb import GloVeEmb, GraphEmb
from pyg_planetoid.nn.linear import fit_linear
from pyg_planetoid.train.method import Method
from pyg_planetoid.train.methods import deep_walk, graph_glove
from pyg_planetoid.train.metrics import score
from pyg_planetoid.train.run import Run
from pyg_planetoid.train.task import Task

#: The penalties that validation chooses from. The first wins ties, and serves with no validation.
PENALTIES = (0.3, 2.0, 0.03)


def build(model: type, recipes: dict, task: Task, recipe: str, **options: Any) -> Any:
    return model(task.num_nodes, **{"out_channels": task.num_classes} | recipes[recipe] | options)


def fit(model: GraphEmb | GloVeEmb, task: Task, run: Run, *, l2: float | None = None) -> None:
    penalties = PENALTIES if l2 is None else (check_positive("l2", l2, or_zero=True),)
    classes, multi_label = task.num_classes, task.train.multi_label
    if classes > model.out_channels or (multi_label and classes != model.out_channels):
        raise ValueError(f"'out_channels' is {model.out_channels}, but 'y' has {classes} classes")
    deep_walk.fit_vectors(model, task, run)
    weight, bias, run.history.chosen["l2"] = select_linear(
        model.table.data, task.train, task.val, model.out_channels, penalties
    )
    model.weight.data, model.bias.data = weight, bias
    model.multi_label.fill_(multi_label)


def select_linear(
    z: Tensor, train: Labels, val: Labels | None, classes: int, penalties: tuple = PENALTIES
) -> tuple[Tensor, Tensor, float]:
    """Returns the weight, bias and penalty of the logistic regression that validates best."""
    fits = ((*fit_linear(z, train, classes, l2=l2), l2) for l2 in penalties)
    if val is None:
        return next(fits)
    return max(fits, key=lambda fit: float(score(z[val.index] @ fit[0] + fit[1], val.y)))


def predict(model: GraphEmb | GloVeEmb, task: Task) -> Tensor:
    if task.n_id is None:
        model.check_size(task.num_nodes)
    logits = model(n_id=task.n_id)
    return logits.sigmoid() if model.multi_label else logits.softmax(dim=1)


PROVIDES = {
    "graph-emb": Method(GraphEmb, partial(build, GraphEmb, deep_walk.RECIPES), fit, predict),
    "graph-glove": Method(GloVeEmb, partial(build, GloVeEmb, graph_glove.RECIPES), fit, predict),
}
