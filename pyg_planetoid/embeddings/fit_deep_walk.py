"""DeepWalk, which needs no labels."""

from typing import Any

from pyg_planetoid.data.task import Task
from pyg_planetoid.embeddings.deep_walk import DeepWalk
from pyg_planetoid.embeddings.graph_glove import GraphGloVe
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.method import Method

#: Perozzi et al. take 80 walks of 40 nodes, and contexts up to 10 steps away.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"walks_per_node": 80, "walk_length": 40, "window_size": 11},
}


def build(task: Task, recipe: str, **options: Any) -> DeepWalk:
    return DeepWalk(task.num_nodes, **RECIPES[recipe] | options)


def fit_vectors(model: DeepWalk | GraphGloVe, task: Task, run: Run) -> None:
    run.history.iterations = model.learn(task.edges, run)


PROVIDES = {"deepwalk": Method(DeepWalk, build, fit_vectors)}
