"""SemiEmb: a contrastive penalty on the hidden vectors."""

from typing import Any

from pyg_planetoid.baselines.method import baseline, linked_nodes
from pyg_planetoid.baselines.models import SemiEmb
from pyg_planetoid.baselines.penalty_loop import fit_with_penalty
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run


def fit(model: SemiEmb, task: Task, run: Run, **options: Any) -> None:
    options = {"lr": 0.03} | options
    pairs = linked_nodes(task, run)
    fit_with_penalty(model, task, run, model.penalty, pairs, grid=(10.0, 1.0), **options)


PROVIDES = {"semiemb": baseline(SemiEmb, fit)}
