"""Feat: logistic regression on the features."""

from pyg_planetoid.baselines.method import baseline, fit_exactly, prepare
from pyg_planetoid.baselines.models import Feat
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run


def fit(model: Feat, task: Task, run: Run, *, l2: float | None = None) -> None:
    """``l2`` is scikit-learn's ``1 / C``; ``None`` chooses it."""
    fit_exactly(model, prepare(model, task), task.train, task, run, l2)


PROVIDES = {"feat": baseline(Feat, fit)}
