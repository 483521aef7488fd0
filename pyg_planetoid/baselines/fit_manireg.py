"""ManiReg: a Laplacian penalty on the outputs."""

from typing import Any

from pyg_planetoid.baselines.method import baseline, linked_nodes
from pyg_planetoid.baselines.models import ManiReg
from pyg_planetoid.baselines.penalty_loop import fit_with_penalty
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run


def fit(model: ManiReg, task: Task, run: Run, **options: Any) -> None:
    options = {"lr": 0.1} | options
    pairs = linked_nodes(task, run)
    fit_with_penalty(model, task, run, model.penalty, pairs, grid=(1.0, 10.0), **options)


PROVIDES = {"manireg": baseline(ManiReg, fit)}
