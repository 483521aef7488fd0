"""GloVe on a graph, which needs no labels."""

from typing import Any

from pyg_planetoid.data.task import Task
from pyg_planetoid.embeddings.fit_deep_walk import fit_vectors
from pyg_planetoid.embeddings.graph_glove import GraphGloVe
from pyg_planetoid.train.method import Method

#: The plain loss has the near pairs alone, and products that can reach 1.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"num_negatives": 0.0, "max_score": 1.0},
}


def build(task: Task, recipe: str, **options: Any) -> GraphGloVe:
    return GraphGloVe(task.num_nodes, **RECIPES[recipe] | options)


PROVIDES = {"glove": Method(GraphGloVe, build, fit_vectors)}
