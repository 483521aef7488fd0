"""Feat: logistic regression on the features."""

from pyg_planetoid.nn.feat import Feat
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.feature_baselines import baseline, fit_exactly, prepare
from pyg_planetoid.train.task import Task


def fit(model: Feat, task: Task, run: Run, *, l2: float | None = None) -> None:
    """``l2`` is scikit-learn's ``1 / C``; ``None`` chooses it."""
    fit_exactly(model, prepare(model, task), task.train, task, run, l2)


PROVIDES = {"feat": baseline(Feat, fit)}
