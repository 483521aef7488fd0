"""An embedding of the graph, then a linear classifier on it."""

from functools import partial
from typing import Any

from torch import Tensor

from pyg_planetoid.data.numbers import check_positive
from pyg_planetoid.data.task import Task
from pyg_planetoid.embeddings import fit_deep_walk, fit_graph_glove
from pyg_planetoid.embeddings.graph_emb import GloVeEmb, GraphEmb
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.linear import select_linear
from pyg_planetoid.train.method import Method

#: The penalties that validation chooses from. The first wins ties, and serves with no validation.
PENALTIES = (0.3, 2.0, 0.03)


def build(model: type, recipes: dict, task: Task, recipe: str, **options: Any) -> Any:
    return model(task.num_nodes, **{"out_channels": task.num_classes} | recipes[recipe] | options)


def fit(model: GraphEmb | GloVeEmb, task: Task, run: Run, *, l2: float | None = None) -> None:
    penalties = PENALTIES if l2 is None else (check_positive("l2", l2, or_zero=True),)
    task.check_whole()
    task.check_classes(model.out_channels)
    fit_deep_walk.fit_vectors(model, task, run)
    weight, bias, run.history.chosen["l2"] = select_linear(
        model.table.data, task.train, task.val, model.out_channels, penalties
    )
    model.weight.data, model.bias.data = weight, bias
    model.multi_label.fill_(task.train.multi_label)


def predict(model: GraphEmb | GloVeEmb, task: Task) -> Tensor:
    if task.n_id is None:
        model.check_size(task.num_nodes)
    logits = model(n_id=task.n_id)
    return logits.sigmoid() if model.multi_label else logits.softmax(dim=1)


PROVIDES = {
    "graph-emb": Method(GraphEmb, partial(build, GraphEmb, fit_deep_walk.RECIPES), fit, predict),
    "graph-glove": Method(
        GloVeEmb, partial(build, GloVeEmb, fit_graph_glove.RECIPES), fit, predict
    ),
}
