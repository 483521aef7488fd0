"""TSVM: a hinge loss on unlabelled nodes too."""

from functools import partial
from typing import Any

from pyg_planetoid.baselines.method import baseline, has_features
from pyg_planetoid.baselines.models import TSVM
from pyg_planetoid.baselines.penalty_loop import fit_with_penalty
from pyg_planetoid.data.labels import check_classes
from pyg_planetoid.data.task import Task
from pyg_planetoid.propagation.collective import class_shares
from pyg_planetoid.runtime.run import Run


def fit(model: TSVM, task: Task, run: Run, **options: Any) -> None:
    options = {"lr": 0.1} | options
    unlabelled = has_features(task.x).index_fill_(0, task.train.index, False).nonzero().view(-1)
    shares = class_shares(task.train, check_classes(task.train, model.out_channels))
    penalty = partial(model.penalty, shares=shares)
    fit_with_penalty(model, task, run, penalty, unlabelled, grid=(0.3, 1.0), **options)


PROVIDES = {"tsvm": baseline(TSVM, fit)}
