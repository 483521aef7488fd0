"""Algorithm 2 of the Planetoid paper: ``recipe="paper"``."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.nn.planetoid_i import PlanetoidI
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.nn.transductive import TransductiveModel
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.context import Context, ContextSampler
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.seeds import derive_seed
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.train.chunks import in_chunks
from pyg_planetoid.train.metrics import score
from pyg_planetoid.train.paper_settings import PaperSettings, paper_settings
from pyg_planetoid.train.paper_steps import PaperSteps
from pyg_planetoid.train.task import Task

#: Free embeddings start this small, so that what grows in them spreads from the label context
#: and not from their noise.
_START = 5e-4
#: The share of ``context_lr`` that is left after pretraining.
_LAST_RATE = 0.1
#: A fit is scored at most this often. Nothing else in it waits for a GPU or copies a table.
_CHECKS = 50


def paper_sizes(cls: type[PlanetoidModel], *, has_encoder: bool) -> dict[str, Any]:
    """The constructor arguments that ``build_model`` uses for this recipe."""
    sizes = {"embedding_dim": 50, "hidden_channels": 50, "embedding_layers": 0}
    if issubclass(cls, PlanetoidI) and not has_encoder:
        sizes["feature_layers"] = 1
    return sizes | {"dropout": 0.0, "negative_slope": 0.0}


def fit_paper(model: PlanetoidModel, inputs: Any, task: Task, run: Run, **options: Any) -> None:
    """Algorithm 2, with the options of :class:`PaperSettings`::

        pretrain on the context loss
        repeat:
            T1 times: an SGD step on -log p(y | x, e) for N1 labelled nodes
            T2 times: an SGD step on -log σ(γ w_c · e_i) for N2 triples from Algorithm 1

    The model ends with the weights that scored best on the validation labels, or with the last
    ones if there are no such labels.
    """
    settings = paper_settings(model, task, **options)
    batches = _labelled_batches(task.train, settings.batch_size)
    triples = _context_batches(task, settings, run.seed)
    step = PaperSteps(model, inputs, task.num_nodes, settings.max_step)
    best = None if task.val is None else _Best(step, task.val, run)
    if isinstance(model, TransductiveModel):
        torch.nn.init.uniform_(model.table, -_START, _START)

    for done in run.steps(settings.pretrain_steps, "Pretraining"):
        share = 1 - (1 - _LAST_RATE) * done / settings.pretrain_steps
        step.context(next(triples), settings.context_lr * share)

    for done in run.steps(settings.iterations, "Training"):
        for _ in range(settings.supervised_steps):
            loss = step.supervised(next(batches), settings.lr, settings.feature_lr)
        for _ in range(settings.context_steps):
            step.context(next(triples), settings.context_lr * _LAST_RATE)
        if (done + 1) * _CHECKS // settings.iterations > done * _CHECKS // settings.iterations:
            run.log(done + 1, loss=loss)
            if best is not None:
                best.check(done + 1)

    run.history.iterations = settings.iterations
    if best is not None:
        best.restore()


def _labelled_batches(labels: Labels, size: int) -> Iterator[Labels]:
    while True:
        if len(labels) <= size:
            yield labels
        else:
            order = torch.randperm(len(labels), device=labels.index.device)
            yield from (labels[rows] for rows in order.split(size)[: len(labels) // size])


def _context_batches(task: Task, settings: PaperSettings, seed: int) -> Iterator[Context]:
    walker = RandomWalker(Graph.from_edges(task.edges, undirected=not settings.directed))
    sampler = ContextSampler(walker, task.train, **settings.algorithm_1)
    return (sampler.sample(settings.context_batch_size, derive_seed(seed, n)) for n in count())


class _Best:
    """Keeps the last of the weights that scored best on ``val``."""

    def __init__(self, step: PaperSteps, val: Labels, run: Run) -> None:
        self._step, self._val, self._run, self._score = step, val, run, -1.0
        encoder = getattr(step.model, "encoder", None)
        buffers = () if encoder is None else encoder.buffers()
        self._live = [tensor.detach() for tensor in (*step.model.parameters(), *buffers)]
        self._kept = [torch.empty_like(tensor) for tensor in self._live]

    def check(self, iteration: int) -> None:
        logits = in_chunks(self._step.model, self._logits, self._val.index)
        value = float(score(logits, self._val.y))
        self._run.log(iteration, val_score=value)
        if value >= self._score:
            self._score, self._run.history.chosen["iteration"] = value, iteration
            _copy(self._live, self._kept)

    def restore(self) -> None:
        _copy(self._kept, self._live)

    def _logits(self, nodes: Tensor) -> Tensor:
        return self._step.model.logits(self._step.rows(nodes), nodes)


def _copy(sources: list[Tensor], targets: list[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
