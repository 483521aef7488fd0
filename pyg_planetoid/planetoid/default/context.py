"""The first stage of the default recipe: embeddings that predict their sampled context."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn import functional as F

from pyg_planetoid.data.feature_scaler import Features
from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.data.streamed_features import rows_of
from pyg_planetoid.embeddings.skip_gram import skip_gram
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.nn.chunks import chunk_size, in_chunks
from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.nn.loop import train
from pyg_planetoid.nn.stepper import Trainee
from pyg_planetoid.planetoid.contrast_loss import contrast_loss
from pyg_planetoid.planetoid.default.settings import Settings, growth
from pyg_planetoid.propagation.smoother import GraphSmoother, Smoothing
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.context import ContextSampler
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.selection.folds import Folds

STEPS, EMBEDDER_STEPS = 100, 160  # the second at least, where no table learns the graph
SAVED = 0.85  # the share of the usual walks that telling features make needless
_NEARBY = Smoothing(0.2, 2)
_SAMPLE = 8192  # rows from which principal components are found
_FULL_PRECISION = 2**24  # values
ENCODER_RATE = 0.25  # a user's encoder may be deep or pretrained, so it moves slowly


@dataclass(frozen=True)
class ContextStage:
    """Trains a function of the features, so that each node picks out its own sampled context.

    Attributes:
        walker: The graph.
        informed: ``[N]``, 0 for a node with no features, which has nothing to learn from.
        folds: The labels. Only options make it read any, and then none that is held out.
        settings: The options.
        run: The run.
    """

    walker: RandomWalker
    informed: Tensor
    folds: Folds
    settings: Settings
    run: Run

    def learn_projection(self, model: Any, inputs: Any) -> Tensor:
        """The weight of a linear map of the features."""
        layer = InputLinear(model.in_channels, model.hidden_channels, model.dropout)
        layer.to(self.run.device).sparse = True
        _contrast(self, lambda nodes: layer(inputs[nodes]), layer, None, inputs, 0)
        return layer.weight.detach()

    def learn_embedder(self, model: Any, inputs: Any, size: float) -> Tensor:
        """Trains that of a ``PlanetoidI``, and returns all embeddings, of mean length ``size``."""

        def embed(nodes: Tensor) -> Tensor:
            return model.embedding_of(rows_of(inputs, nodes), None)

        if self.settings.use_graph is not False and self.settings.context_weight:
            _contrast(self, embed, model.embedder, model.encoder, inputs, EMBEDDER_STEPS)
        nodes = torch.arange(len(self.informed), device=self.informed.device)
        vectors = vectors_of(model, embed, nodes, model.embedding_dim, self.run)
        sample = vectors[self.folds.rows].float()
        factor = size / max(float(sample.square().sum(1).mean()) ** 0.5, 1e-6)
        for parameter in model.embedder[-1].parameters():
            parameter.detach().mul_(factor)
        return vectors.mul_(factor)


def vectors_of(
    model: Module, embed: Callable[[Tensor], Tensor], nodes: Tensor, width: int, run: Run
) -> Tensor:
    """``embed(nodes)`` in eval mode, at half the precision if that is many values."""
    dtype = torch.bfloat16 if len(nodes) * width > _FULL_PRECISION else torch.float32
    return in_chunks(
        model, embed, nodes, run.ranks, large_empty((len(nodes), width), dtype, nodes.device)
    )


def _contrast(
    stage: ContextStage,
    embed: Callable[[Tensor], Tensor],
    layers: Module,
    encoder: Module | None,
    inputs: Any,
    least: int,
) -> None:
    walker, informed, settings, run = stage.walker, stage.informed, stage.settings, stage.run
    labels = stage.folds.train[stage.folds.visible.amin(dim=1) > 0]
    steps, batches = settings.schedule(walker.num_nodes, STEPS)
    steps = settings.steps or max(steps, least)
    batches = 1 if encoder is not None and not settings.batches else -(-batches // run.ranks.size)
    count = batches * settings.batch_size
    surplus = round(max(float(informed.mean()), 0.45) ** -2)
    sampler = ContextSampler(
        walker,
        labels if settings.graph_ratio < 1 else None,
        positive_ratio=settings.positive_ratio,
        graph_ratio=settings.graph_ratio,
        walk_length=settings.walk_length,
        window_size=settings.window_size,
    )
    classes = informed.new_zeros(1, 0).expand(len(informed), 0)
    if settings.spare_classmates and len(labels):
        known = labels.one_hot(labels.num_classes)
        classes = known.new_zeros(len(informed), known.size(1)).index_put_((labels.index,), known)
        classes = F.normalize(GraphSmoother(walker.graph).spread(classes, Smoothing()), p=1)

    def draw(length: int, done: float) -> list[Tensor]:
        pairs, sign, _ = sampler.sample_stacked(range(length), count * surplus, check_seed(None))
        usable = informed[pairs].prod(dim=1)
        if surplus > 1:
            best = usable.byte().argsort(dim=1, descending=True, stable=True)[:, :count]
            pairs = pairs.gather(2, best[:, None].expand(-1, 2, -1))
            usable, sign = usable.gather(1, best), sign.gather(1, best)
        return [pairs.flatten(1), usable * (sign > 0), classes[pairs.flatten(1)]]

    def loss(nodes: Tensor, weight: Tensor, guessed: Tensor) -> Tensor:
        first, second = guessed.unflatten(0, (2, batches, -1))
        return contrast_loss(
            *embed(nodes).unflatten(0, (2, batches, -1)),
            weight=weight.view(batches, -1),
            same_class=first * settings.spare_classmates @ second.mT if first.numel() else None,
            temperature=settings.temperature,
        )

    parts = [Trainee(layers, settings.lr, settings.weight_decay / settings.context_weight)]
    parts += [] if encoder is None else [Trainee(encoder, settings.lr * ENCODER_RATE, 0.0)]
    replays = informed.is_cuda and isinstance(inputs, Features)
    options: dict[str, Any] = {"averaging": settings.averaging, "replays": replays}
    train(parts, draw, loss, run, steps=steps, description="Context", **options)


def fill_table(table: Tensor, kept: int, size: float, walker: RandomWalker, run: Run) -> None:
    """Trains all but the last ``kept`` columns of ``table`` by skip-gram, to unit length.

    The more ``size`` those will have, and the larger the graph, the fewer rounds it takes.
    """
    effort = min(1 - SAVED * size * bool(kept), 1 / growth(len(table)))
    if not kept:
        skip_gram(walker, table, run, effort=effort)
        return
    walked = large_empty((len(table), table.size(1) - kept), table.dtype, table.device)
    skip_gram(walker, walked, run, effort=effort)
    table[:, :-kept] = walked


def add_features(
    table: Tensor, kept: int, size: float, vectors: Tensor, smoother: GraphSmoother
) -> None:
    """Fills those columns with the principal components of the features' ``vectors``.

    They are averaged over each node's neighbourhood, at ``size`` times the length of the rest.
    """
    sample = vectors[:: 1 + len(vectors) // _SAMPLE].float()
    mean = sample.mean(dim=0)
    axes = torch.linalg.eigh((sample - mean).T @ (sample - mean)).eigenvectors[:, -kept:]
    own, rows = large_empty((len(table), kept), vectors.dtype, table.device), chunk_size(table)
    for out, part in zip(own.split(rows), vectors.split(rows), strict=True):
        out.copy_((part - mean) @ axes)
    nearby = smoother.spread(own, _NEARBY)
    for out, part in zip(table.split(rows), nearby.split(rows), strict=True):
        out[:, -kept:] = size * F.normalize(part.float())
        F.normalize(out, out=out)
