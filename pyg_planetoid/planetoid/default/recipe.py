"""The default recipe, stage by stage. docs/recipe.md gives the reasons."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.components import Components
from pyg_planetoid.data.labels import check_scores
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.chunks import chunk_size, in_chunks
from pyg_planetoid.nn.classifiers import Classifiers
from pyg_planetoid.nn.layers import Layers
from pyg_planetoid.planetoid.default.agreement import Agreement
from pyg_planetoid.planetoid.default.context import (
    ContextStage,
    add_features,
    fill_table,
    vectors_of,
)
from pyg_planetoid.planetoid.default.self_training import self_train
from pyg_planetoid.planetoid.default.settings import Settings, growth
from pyg_planetoid.planetoid.default.write import Head, write_heads, write_hidden
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.propagation import graph_blend
from pyg_planetoid.propagation.graph_blend import GraphBlend, Spreader
from pyg_planetoid.propagation.smoother import GraphSmoother
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.selection.folds import Folds
from pyg_planetoid.selection.metrics import score

#: The classifiers, and their usual weights.
USUAL = {"features": 0.1, "embedding": 0.1, "self-training": 0.8}
LABEL_DECAY = 0.2  # times the weight decay, for a classifier that learns from labels alone
COMPONENTS, _COMPONENT_VALUES = 64, 2**26  # at most, and at most for all nodes together
VECTOR_SIZE = 1.2  # the length that the mean vector of the features is given
TEACHER = 1.5  # the weight of pseudo-labels
INDUCTIVE = 2.0  # the factor on that weight and on the epochs, for a model that cannot store them
TRUSTED = 0.6  # the share of smoothing in the blend at which walks from labels count in full
#: From nodes to the logits that each of several models gives them.
Parts = Callable[[Tensor], list[Tensor]]


class Recipe:
    """One fit of a Planetoid model.

    Embeddings learn from the graph alone, so all copies of the classifiers share them, and
    cross-validation costs only more columns in the same products.

    Attributes:
        folds: The copies, and the labels that judge them.
        components: The principal components of the features, if they are a matrix.
        answers: After :meth:`fit`, the model's ``[N, len(folds.classes)]`` logits.
    """

    def __init__(
        self,
        model: PlanetoidModel,
        inputs: Any,
        task: Task,
        run: Run,
        settings: Settings,
        *,
        all_folds: bool = False,
    ) -> None:
        self._model, self._inputs, self._run, self._settings = model, inputs, run, settings
        self._nodes = torch.arange(task.num_nodes, device=task.device)
        filled = getattr(inputs, "filled", None)
        has_features = torch.ones_like(self._nodes) if filled is None else filled.to(self._nodes)
        # Where labelled nodes have features, a node without any has nothing to say of its class.
        self._informed = (has_features >= has_features[task.train.index].median()).float()
        like_labelled = self._informed[: task.num_targets].nonzero().view(-1)
        wanted = 1 if settings.context_reads_labels else task.num_nodes if all_folds else None
        self.folds = Folds.of(task.train, task.val, like_labelled, wanted)
        check_scores(task.num_nodes, model.out_channels, task.device)
        check_scores(task.num_nodes, len(self.folds.classes), task.device, 6 * self.folds.copies)

        graph = Graph.from_edges(task.edges, undirected=True)
        self._walker, self._smoother = RandomWalker(graph), GraphSmoother(graph)
        self._smoother.ranks = run.ranks
        self.components = None
        if filled is not None:
            rank = min(COMPONENTS, _COMPONENT_VALUES // task.num_nodes)
            self.components = Components(inputs, self._informed.nonzero().view(-1), rank)
        self._logits: dict[str, Tensor] = {}
        self._blend = Blend()

    def fit(self) -> Tensor:
        """Trains the model, and returns the logits of ``folds.rows`` for all copies."""
        model, settings, folds, run = self._model, self._settings, self.folds, self._run
        uses_graph, maps = settings.use_graph is not False, []
        context = ContextStage(self._walker, self._informed, folds, settings, run)
        heads, related, alike = {}, 1.0, 1.0
        if self.components is not None:
            heads["features"] = self._learn_labels("features", self._inputs, model.feature_branch)
            graph = self._walker, self._smoother.adjacency, self._informed
            related, alike = Agreement.of(self._logits["features"], *graph, folds)
        if isinstance(model, TransductiveModel):
            embedding = model.table.detach()
            projects = bool(uses_graph and heads and settings.context_weight)
            kept = projects * min(embedding.size(1) // 4, model.hidden_channels, len(embedding) - 1)
            fill_table(embedding, kept, related, self._walker, run)
            if projects:
                weight = context.learn_projection(model, self._inputs)
                maps.append(self._linear_map(weight, related))
            if kept:
                add_features(embedding, kept, related, maps[0][0], self._smoother)
        else:
            related = 1.0  # it has no table to fall back on
            embedding = context.learn_embedder(model, self._inputs, VECTOR_SIZE)
        if uses_graph and self.components is not None and self.components.axes.numel():
            maps.append(self._linear_map(self.components.projection()))
        if uses_graph or not heads:
            heads["embedding"] = self._learn_labels("embedding", embedding, model.embedding_branch)
        spreader = Spreader(self._smoother, folds, self._informed, alike) if uses_graph else None
        if spreader is not None:
            inputs = [embedding, *[self._inputs] * ("features" in heads), *(m[0] for m in maps)]
            heads["self-training"] = self._self_train(inputs, spreader, related)
            del inputs
        maps = [m[1:] for m in maps]
        del embedding

        blend, parts = self._blend, self._weigh_classifiers()
        run.history.chosen["weights"] = dict(zip(heads, blend.shares.tolist(), strict=True))
        own = None
        if isinstance(model, TransductiveModel) and spreader is not None and settings.smooth:
            own = self._blended(blend, parts, self._nodes)
            self._logits.clear()
            blend, parts = model.graph.blend, model.graph.fit(own, spreader, final=True)
            shares = zip(graph_blend.USUAL, blend.shares.tolist(), strict=True)
            run.history.chosen["graph"] = dict(shares)
        judged = parts(folds.rows)
        if settings.calibrate:
            blend.adapt(judged, folds)
        write_heads(model, heads, self._blend, folds.classes, maps)
        self.answers = self._blended(blend, parts, self._nodes)[:, 0].contiguous()
        if own is not None:
            model.get_buffer("node_bias")[:, folds.classes] = own[:, 0].neg_().add_(self.answers)
        return blend(judged)

    def _linear_map(self, weight: Tensor, size: float = 1.0) -> tuple[Tensor, ...]:
        """Centred vectors of all nodes' features, and the weight and the bias that give them."""
        sample = self._inputs[self.folds.rows].matmul(weight)
        mean = sample.mean(dim=0)
        factor = size * VECTOR_SIZE / max(float(sample.var(dim=0, correction=0).sum()) ** 0.5, 1e-6)

        def of(rows: Tensor) -> Tensor:
            return self._inputs[rows].matmul(weight).sub_(mean).mul_(factor)

        vectors = vectors_of(self._model, of, self._nodes, weight.size(1), self._run)
        return vectors, weight.mul_(factor), -factor * mean.to(weight.device)

    def _learn_labels(self, name: str, x: Any, branch: Layers) -> Head:
        model, settings = self._model, self._settings
        widths = [model.hidden_channels] * len(branch)
        classifiers = Classifiers([x], [model.dropout], widths, self.folds).learn_labels(
            self._run,
            settings.lr,
            settings.weight_decay * LABEL_DECAY,
            settings.batch_size,
            settings.steps,
            averaging=settings.averaging,
        )
        self._logits[name] = classifiers.logits(self._nodes, self._run)
        return write_hidden(branch, classifiers)

    def _self_train(self, inputs: list[Any], spreader: Spreader, related: float) -> Head:
        model, settings, run, folds = self._model, self._settings, self._run, self.folds
        dropouts = [0.0 if isinstance(x, Tensor) else model.dropout for x in inputs]
        student, teacher = Classifiers(inputs, dropouts, [], folds), GraphBlend()

        def weigh_teacher(parts: Parts) -> Parts:
            return teacher.fit(self._blended(self._blend, parts, self._nodes), spreader)

        def teach(nodes: Tensor) -> Tensor:
            self._logits["self-training"] = student.logits(self._nodes, run)
            parts = weigh_teacher(self._weigh_classifiers())
            if settings.calibrate:
                teacher.blend.adapt(parts(folds.rows), folds)
            if len(held_out := folds.held_out):
                logits = folds.judged(teacher.blend(parts(held_out.index)))
                answers = folds.answers() if folds.multi_label else folds.answers().argmax(dim=1)
                run.log(run.history.iterations, val_score=score(logits, answers))
            return self._blended(teacher.blend, parts, nodes)

        # Features that neither agree along edges nor predict held-out labels are held back.
        trust, parts = 1.0, self._weigh_classifiers()
        useful = max(related, min(float(self._blend.shares[0]) / TRUSTED, 1.0) ** 2, 0.01)
        if settings.use_graph is None:
            weigh_teacher(parts)
            trust = min(float(teacher.blend.shares[graph_blend.SMOOTHED].sum()) / TRUSTED, 1.0)
        run.history.chosen["trust_in_edges"] = trust
        effort = 1.0 if isinstance(model, TransductiveModel) else INDUCTIVE
        usual = TEACHER * effort * growth(len(self._nodes))
        weight = usual if settings.teacher_weight is None else settings.teacher_weight
        self_train(
            student,
            teach,
            self._walker,
            self._informed,
            trust,
            useful,
            weight,
            effort,
            settings,
            run,
        )
        self._logits["self-training"] = student.logits(self._nodes, run)
        return student.layers()[0]

    def _weigh_classifiers(self) -> Parts:
        def parts(rows: Tensor) -> list[Tensor]:
            return [logits.index_select(0, rows) for logits in self._logits.values()]

        self._blend.fit(parts(self.folds.rows), [USUAL[n] for n in self._logits], self.folds)
        return parts

    def _blended(self, blend: Blend, parts: Parts, nodes: Tensor) -> Tensor:
        size = chunk_size(blend.bias[None])
        return in_chunks(blend, lambda rows: blend(parts(rows)), nodes, self._run.ranks, size=size)
