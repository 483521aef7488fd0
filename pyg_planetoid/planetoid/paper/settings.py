"""The constants of Algorithm 2, and the rules that size them for a graph."""

from dataclasses import dataclass
from typing import Any

from pyg_planetoid.data.numbers import check_count, check_positive
from pyg_planetoid.data.task import Task
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.sampler.context import pair_rule


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """The options of ``fit(..., recipe="paper")``.

    Attributes:
        positive_ratio: r1, the share of true pairs.
        graph_ratio: r2, the share of graph context.
        walk_length: q, the nodes in a walk.
        window_size: d; a true graph pair is less than this far apart in its walk.
        directed: Whether walks keep to the direction of the edges.
        batch_size: N1, the labelled nodes in a supervised step.
        context_batch_size: N2, the triples in a context step.
        pretrain_steps: The context steps that come first.
        iterations: How often the two kinds of step then alternate.
        supervised_steps: T1.
        context_steps: T2.
        lr: The rate of the mean supervised loss.
        feature_lr: The rate of the feature branch's own loss.
        context_lr: The rate of each triple. It falls to a tenth during pretraining.
        max_step: The furthest that one step may move a row of a layer's weights.
    """

    positive_ratio: float = 5 / 6
    graph_ratio: float
    walk_length: int = 10
    window_size: int = 3
    directed: bool = False
    batch_size: int = 200
    context_batch_size: int
    pretrain_steps: int
    iterations: int
    supervised_steps: int
    context_steps: int = 1
    lr: float
    feature_lr: float
    context_lr: float
    max_step: float

    def __post_init__(self) -> None:
        pair_rule(**self.algorithm_1, pairs_per_walk=1)
        for name in ("batch_size", "iterations", "supervised_steps"):
            check_count(name, getattr(self, name))
        for name in ("pretrain_steps", "context_steps"):
            check_count(name, getattr(self, name), minimum=0)
        for name in ("lr", "feature_lr", "context_lr", "max_step"):
            check_positive(name, getattr(self, name))

    @property
    def algorithm_1(self) -> dict[str, Any]:
        names = "positive_ratio", "graph_ratio", "walk_length", "window_size"
        return {name: getattr(self, name) for name in names}


def paper_settings(model: PlanetoidModel, task: Task, **options: Any) -> PaperSettings:
    """Returns ``options``, filled in with the defaults for this model and a graph of this size."""
    num_nodes, has_encoder = task.num_nodes, getattr(model, "encoder", None) is not None
    usual = 200 if has_encoder else max(200, min(num_nodes, 2000), min(num_nodes // 32, 2**16))
    size = check_count("context_batch_size", options.get("context_batch_size", usual))
    # With many classes, each gets a small part of a batch's gradient and few label pairs, and it
    # takes a finer embedding to tell them apart.
    many = max(task.num_classes / 8, 1)
    lr = min(max(task.num_classes / 32, 0.2), 1.0)

    if isinstance(model, TransductiveModel):
        # Labels spread through the label context, which matters most where there are no features.
        label_ratio = (0.3 if isinstance(model, PlanetoidG) else 0.05) / many
        context_lr, feature_lr, triples = min(0.2 * many, 0.5), 2.0, 400 * num_nodes
    else:  # one triple teaches all nodes with like features, so fewer are needed
        label_ratio, context_lr, feature_lr = 0.01, 0.4, lr
        triples = max(30 * num_nodes, usual * max(300, 25 * task.num_classes))
    defaults: dict[str, Any] = {
        "graph_ratio": 1 - label_ratio,
        "context_batch_size": size,
        "pretrain_steps": -(-triples // size),
        # Few labels are soon overfitted, so with none to validate on, training stops early.
        "iterations": max(3, task.num_classes // 16) if task.val is None else 50,
        "supervised_steps": max(10, len(task.train) // 1000),
        "lr": lr,
        "feature_lr": feature_lr,
        "context_lr": context_lr,
        "max_step": 0.01 if has_encoder else 0.1,
    }
    return PaperSettings(**defaults | options)
