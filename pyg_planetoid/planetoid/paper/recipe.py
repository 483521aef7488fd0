"""Algorithm 2 of the Planetoid paper: ``recipe="paper"``."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.streamed_features import rows_of
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.chunks import in_chunks
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.paper.settings import PaperSettings, paper_settings
from pyg_planetoid.planetoid.paper.steps import PaperSteps
from pyg_planetoid.planetoid.planetoid_i import PlanetoidI
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.context import Context, ContextSampler
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.seeds import derive_seed
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.selection.metrics import score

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
    batches = _LabelledBatches(task.train, settings.batch_size)
    triples = _ContextBatches(task, settings, run)
    step = PaperSteps(model, inputs, task.num_nodes, settings.max_step, run.ranks)
    best = None if task.val is None else _Best(step, task.val, run)
    if isinstance(model, TransductiveModel):
        torch.nn.init.uniform_(model.table, -_START, _START)

    keep = [model, step.w, triples.state]
    for done in run.steps(settings.pretrain_steps, "Pretraining", keep):
        share = 1 - (1 - _LAST_RATE) * done / settings.pretrain_steps
        step.context(next(triples), settings.context_lr * share)

    keep += [batches.state, *(best.keep if best else [])]
    for done in run.steps(settings.iterations, "Training", keep):
        for _ in range(settings.supervised_steps):
            loss = step.supervised(next(batches), settings.lr, settings.feature_lr)
        for _ in range(settings.context_steps):
            step.context(next(triples), settings.context_lr * _LAST_RATE)
        if (done + 1) * _CHECKS // settings.iterations > done * _CHECKS // settings.iterations:
            run.log(done + 1, loss=loss)
            run.ranks.share_buffers(getattr(model, "encoder", None))
            if best is not None:
                best.check(done + 1)

    run.history.iterations = settings.iterations
    if best is not None:
        best.restore()


class _LabelledBatches:
    """Whole batches from one shuffle after another. All ranks take the same ones."""

    def __init__(self, labels: Labels, size: int) -> None:
        self._labels, self._size = labels, size
        self.state = {"left": labels.index[:0]}

    def __next__(self) -> Labels:
        labels, size, left = self._labels, self._size, self.state["left"]
        if len(labels) <= size:
            return labels
        if len(left) < size:
            left = torch.randperm(len(labels), device=labels.index.device)
        self.state["left"] = left[size:]
        return labels[left[:size]]


class _ContextBatches:
    """Each rank samples its own share of a batch of triples."""

    def __init__(self, task: Task, settings: PaperSettings, run: Run) -> None:
        walker = RandomWalker(Graph.from_edges(task.edges, undirected=not settings.directed))
        self._sampler = ContextSampler(walker, task.train, **settings.algorithm_1)
        self._size, self._seed = -(-settings.context_batch_size // run.ranks.size), run.seed
        self.state = {"drawn": 0}

    def __next__(self) -> Context:
        seed = derive_seed(self._seed, self.state["drawn"])
        self.state["drawn"] += 1
        return self._sampler.sample(self._size, seed)


class _Best:
    """Keeps the last of the weights that scored best on ``val``."""

    def __init__(self, step: PaperSteps, val: Labels, run: Run) -> None:
        self._step, self._val, self._run, self._best = step, val, run, {"score": -1.0}
        encoder = getattr(step.model, "encoder", None)
        buffers = () if encoder is None else encoder.buffers()
        self._live = [tensor.detach() for tensor in (*step.model.parameters(), *buffers)]
        self._kept = [torch.empty_like(tensor) for tensor in self._live]
        self.keep = [self._best, *self._kept]

    def check(self, iteration: int) -> None:
        logits = in_chunks(self._step.model, self._logits, self._val.index)
        value = float(score(logits, self._val.y))
        self._run.log(iteration, val_score=value)
        if value >= self._best["score"]:
            self._best["score"], self._run.history.chosen["iteration"] = value, iteration
            copy_into(self._kept, self._live)

    def restore(self) -> None:
        copy_into(self._live, self._kept)

    def _logits(self, nodes: Tensor) -> Tensor:
        return self._step.model.logits(rows_of(self._step.inputs, nodes), nodes)
