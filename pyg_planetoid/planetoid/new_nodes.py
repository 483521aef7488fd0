"""PlanetoidT and PlanetoidG on a graph that has changed since the fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.features import check_no_infinity
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.region import Region
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.data.task import Task
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.propagation.adjacency import Adjacency
from pyg_planetoid.propagation.smoother import GraphSmoother
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.selection.metrics import to_logits
from pyg_planetoid.train.isolation import in_float32

_SWEEPS = 4  # of averaging, so that new nodes also learn from each other


class Revision:
    """A model's answers for the rows of a region, with no training.

    A new node's embedding is the mean of its neighbours', at their length. The model's layers
    classify it, and its ``graph`` blend smooths the result as in the fit.

    Attributes:
        inputs: The scaled features of the region, if the model reads any.
        logits: ``[len(region.rows), C]``, for the classes that had training labels.
        blank: Which of those rows are new nodes of which nothing is known.
    """

    def __init__(self, model: TransductiveModel, region: Region) -> None:
        adjacency, embedding = _embedded(model, region)
        is_new, rows = region.stored < 0, region.rows
        self.inputs: Any = None
        informed = torch.ones_like(rows, dtype=torch.bool)
        if not isinstance(model, PlanetoidG):
            x = check_no_infinity(region.x)
            self.inputs = model.scaler.compressed(x)
            informed = SparseRows.of(x).without_missing().filled()[rows]
        own = embedding[rows]
        logits = model.classify(self.inputs and self.inputs[rows], own)
        self.logits = logits[:, model.labels.classes]

        is_known = torch.zeros_like(is_new).index_fill_(0, region.labels.index, True)
        reached = torch.zeros_like(informed)
        if len(model.graph.votes):
            given = region.labels[torch.isin(region.labels.index, rows)]
            given = Labels(torch.searchsorted(rows, given.index), given.y)
            self.logits, reached = model.graph.update(
                self.logits, informed.float(), given, GraphSmoother(adjacency), rows, region.stored
            )
        featureless = ~informed if self.inputs else informed
        self.blank = (is_new & ~is_known)[rows] & featureless & ~reached & ~own.any(dim=1)
        self.logits[self.blank] = prior_logits(model)


def prior_logits(model: TransductiveModel) -> Tensor:
    """The classes' shares among the training labels."""
    return to_logits(model.labels.targets().mean(dim=0), bool(model.multi_label))


def embed_grown(model: TransductiveModel, task: Task) -> Tensor:
    """The embeddings of all nodes of a graph that has new ones; 0 for one with no link."""
    with as_trained(model, task.device) as working:
        region = Region.of(task, working.labels, working.num_nodes)
        assert region is not None
        assert task.n_id is not None
        z = working.table.detach()[task.n_id]
        z[region.nodes] = _embedded(working, region)[1]
    return z.to(model.table)


@contextmanager
def as_trained(model: Any, device: torch.device) -> Iterator[Any]:
    """``model`` in float32 and on ``device``, as in its fit. If it is not, this is a copy."""
    if any(p.dtype != torch.float32 or p.device != device for p in model.parameters()):
        model = deepcopy(model).to(device, torch.float32)
    with in_float32(model, device):
        yield model


def _embedded(model: TransductiveModel, region: Region) -> tuple[Adjacency, Tensor]:
    """The graph of a region, and the embeddings of its nodes."""
    graph = Graph.from_edges(region.edges(), undirected=True)
    adjacency, is_new = Adjacency(graph, float(model.graph.unit)), region.stored < 0
    embedding = model.table.detach()[region.stored].mul_(~is_new[:, None])
    lengths, new = embedding.norm(dim=1), is_new.nonzero().view(-1)
    length = lengths.sum() / lengths.count_nonzero().clamp(min=1)
    for _ in range(_SWEEPS):
        embedding[new] = length * F.normalize(adjacency.sum(embedding, new))
    return adjacency, embedding
