"""Algorithm 2 of the Planetoid paper."""

from typing import Any

import torch

from pyg_planetoid.nn.planetoid_i import PlanetoidI
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.sampler.context import ContextSampler
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.seeds import derive_seed
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.train.metrics import score
from pyg_planetoid.train.paper_settings import Settings
from pyg_planetoid.train.paper_steps import Steps
from pyg_planetoid.train.run import Run
from pyg_planetoid.train.task import Task


def paper_sizes(cls: type[PlanetoidModel], *, has_encoder: bool) -> dict[str, Any]:
    sizes = {"embedding_dim": 50, "hidden_channels": 50, "dropout": 0.0, "negative_slope": 0.0}
    sizes["embedding_layers"] = 0
    if issubclass(cls, PlanetoidI) and not has_encoder:
        sizes["feature_layers"] = 1
    return sizes


def fit_paper(model: PlanetoidModel, inputs: Any, task: Task, run: Run, **options: Any) -> None:
    s = Settings(**options)
    walker = RandomWalker(Graph.from_edges(task.edges, undirected=not s.directed))
    sampler = ContextSampler(
        walker,
        task.train,
        positive_ratio=s.positive_ratio,
        graph_ratio=s.graph_ratio,
        walk_length=s.walk_length,
        window_size=s.window_size,
    )
    steps = Steps(model, inputs, task.num_nodes)
    for step in run.steps(s.pretrain_steps, "Pretraining"):
        decay = 1 - 0.9 * step / s.pretrain_steps
        steps.context(
            sampler.sample(s.context_batch_size, derive_seed(run.seed, 0, step)),
            s.context_lr * decay,
            s.embedder_lr * decay,
        )
    for it in run.steps(s.iterations, "Training"):
        for _ in range(s.supervised_steps):
            batch = task.train
            if len(batch) > s.batch_size:
                batch = batch[torch.randint(len(batch), (s.batch_size,), device=task.device)]
            loss = steps.supervised(batch, s.lr)
        for step in range(s.context_steps):
            steps.context(
                sampler.sample(s.context_batch_size, derive_seed(run.seed, it + 1, step)),
                s.context_lr * 0.1,
                s.embedder_lr * 0.1,
            )
        run.log(it, loss=loss)
        if task.val is not None:
            with torch.no_grad():
                index = task.val.index
                logits = model.eval().logits(None if inputs is None else inputs[index], index)
                model.train()
            run.log(it, val_score=score(logits, task.val.y))
