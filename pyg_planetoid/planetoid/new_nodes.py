"""PlanetoidT and PlanetoidG on a graph that has changed since the fit."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.features import check_no_infinity
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.region import Region
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.propagation.adjacency import Adjacency
from pyg_planetoid.propagation.smoother import GraphSmoother
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.selection.metrics import to_logits

_SWEEPS = 4  # of averaging, so that new nodes also learn from each other


class Revision:
    """A model's answers for the rows of a region, with no training.

    A new node's embedding is the mean of its neighbours', at unit length. The model's layers
    classify it, and its ``graph`` blend smooths the result as in the fit.

    Attributes:
        inputs: The scaled features of the region, if the model reads any.
        logits: ``[len(region.rows), C]``, for the classes that had training labels.
        blank: Which of those rows are new nodes of which nothing is known.
    """

    def __init__(self, model: TransductiveModel, region: Region) -> None:
        graph = Graph.from_edges(region.edges(), undirected=True)
        adjacency, rows = Adjacency(graph, float(model.graph.unit)), region.rows
        is_new = region.stored < 0
        embedding = model.table.detach()[region.stored].float().mul_(~is_new[:, None])
        new = is_new.nonzero().view(-1)
        for _ in range(_SWEEPS):
            embedding[new] = F.normalize(adjacency.sum(embedding, new))

        self.inputs: Any = None
        informed = torch.ones_like(rows, dtype=torch.bool)
        if not isinstance(model, PlanetoidG):
            x = check_no_infinity(region.x).to(model.device)
            self.inputs = model.scaler.compressed(x)
            informed = SparseRows.of(x).without_missing().filled()[rows]
        own = embedding[rows].to(model.table.dtype)
        logits = model.classify(self.inputs and self.inputs[rows], own)
        self.logits = logits[:, model.labels.classes].float()

        is_known = torch.zeros_like(is_new).index_fill_(0, region.labels.index, True)
        alone = adjacency.degree[rows] == 0
        if len(model.graph.votes):
            given = region.labels[torch.isin(region.labels.index, rows)]
            given = Labels(torch.searchsorted(rows, given.index), given.y)
            self.logits, reached = model.graph.update(
                self.logits, informed.float(), given, GraphSmoother(adjacency), rows, region.stored
            )
            alone = ~reached
        featureless = ~informed if self.inputs else informed
        self.blank = (is_new & ~is_known)[rows] & featureless & alone & ~own.any(dim=1)
        self.logits[self.blank] = prior_logits(model)


def prior_logits(model: TransductiveModel) -> Tensor:
    """The classes' shares among the training labels."""
    return to_logits(model.labels.targets().mean(dim=0), bool(model.multi_label))
