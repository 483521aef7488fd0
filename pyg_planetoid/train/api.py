"""One way to run every method."""

import time
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.alignment import seen_by
from pyg_planetoid.data.identity import remember
from pyg_planetoid.data.labels import check_scores
from pyg_planetoid.data.numbers import check_positive
from pyg_planetoid.data.several_graphs import Graphs, as_one_graph
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.chunks import evaluating
from pyg_planetoid.runtime.paths import PathLike
from pyg_planetoid.runtime.ranks import Ranks, forked_generators, own_generators
from pyg_planetoid.runtime.run import History, Run
from pyg_planetoid.train.isolation import in_float32, undone_on_failure
from pyg_planetoid.train.method import (
    CHECKPOINT_EVERY,
    RECIPES,
    Method,
    method_named,
    name_of,
    own_name,
)
from pyg_planetoid.train.placement import has_room, layers_device, tensors_on
from pyg_planetoid.train.setup import agree, open_checkpoint, settle_seed


@torch.inference_mode(False)
def build_model(
    name: str, data: Data | HeteroData, *, recipe: str = "default", split: int = 0, **options: Any
) -> Any:
    """Returns the untrained model of a method, sized for ``data`` and on its device.

    The number of classes comes from the training and validation labels alone. Pass
    ``out_channels`` if there are more.

    Args:
        name: The method, such as ``"planetoid-t"``.
        data: The graph. Of a ``HeteroData``, the type with ``y`` is the one to label.
        recipe: ``"paper"`` gives the published sizes.
        split: The column to use of masks with shape ``[N, S]``.
        **options: Arguments of the model's constructor.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model
        >>> build_model("planetoid-t", KarateClub()[0])
        PlanetoidT(34, 34, 4)
    """
    task = Task(data, split)
    with own_generators():
        return method_named(name).build(task, _check_recipe(recipe), **options).to(task.device)


@torch.inference_mode(False)
@torch.enable_grad()
def fit(
    model: Module,
    data: Graphs,
    *,
    recipe: str = "default",
    seed: int | None = None,
    progress: bool | None = None,
    split: int = 0,
    device: torch.device | str | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = CHECKPOINT_EVERY,
    distributed: bool = True,
    **options: Any,
) -> History:
    """Trains ``model`` afresh on the device of ``data``, and leaves it there in eval mode.

    It learns from the labels under ``train_mask``, selects on those under ``val_mask`` where
    there is one, and reads no other label. ``data`` stays as it was, and so does ``model`` if
    the call fails or is interrupted. The model takes over the ``node_names``, ``class_names`` and
    ``feature_encoding`` of ``data``, each ``None`` where there are none.

    Args:
        model: Any model of this package, or any module whose ``forward(x, edge_index)`` returns
            logits. That is trained on :class:`PlanetoidLoss`, and takes over no names.
        data: The graph, or a list or data set of graphs.
        recipe: ``"default"`` is the best that we know, ``"paper"`` the published algorithm.
        seed: Fixes the initial weights and every draw. ``None`` takes a seed from torch's global
            generator.
        progress: Whether to show a progress bar. ``None`` shows one on a terminal.
        split: The column to use of masks with shape ``[N, S]``.
        device: Where your module, ``auto`` or a Planetoid model trains, if ``data`` is on the CPU.
            A graph that is small for that device is copied there. Of a larger one only batches
            are, while the graph, the features and any table stay on the CPU.
        checkpoint: A folder in which a long fit keeps its state. The same call then goes on from
            there, and ends with the model of an unbroken one.
        checkpoint_every: The least number of seconds between two writes to it.
        distributed: Whether the processes of ``torchrun``, or of an existing process group,
            share the work. All must then make the same call, and all get the same model.
        **options: The method's training options.

    Returns:
        The curves, and what the method chose.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, fit
        >>> data = KarateClub()[0]
        >>> fit(build_model("relational", data), data, seed=0).converged
        True
    """
    started = time.perf_counter()
    name, data = own_name(model), as_one_graph(data)
    method, task = method_named(name) if name else _method_of_module(model, data), Task(data, split)
    if method.predict is not None and task.train.multi_label and not method.multi_label:
        raise ValueError(f"'{name}' gives each node one class, but 'y' is multi-label")
    device = layers_device(device, task, _check_recipe(recipe) == "default" and method.trains_away)
    ranks, folder = Ranks.join(device) if distributed else Ranks(), open_checkpoint(checkpoint)
    every = check_positive("checkpoint_every", checkpoint_every, or_zero=True)
    run = Run(recipe, settle_seed(seed, ranks, folder), progress, device, ranks, folder, every)

    home = task.device
    if device != home and all(ranks.gather(has_room(device, data, model, task))):
        task = Task(data := tensors_on(data, device), split)
        method = method if name else _method_of_module(model, data)
    try:
        task.check_fit(model.to(task.device))
        with undone_on_failure(model), in_float32(model, device), forked_generators(device):
            agree(model, task, run, options)
            run.seed_torch()
            if name:
                model.reset_parameters()  # type: ignore[operator]
            method.fit(model.train(), task, run, **options)
            if name:
                remember(model, task)
    finally:
        model.zero_grad()
        model.eval().to(home)
    return run.finish(time.perf_counter() - started)


@torch.no_grad()
def predict(model: Module, data: Graphs, *, split: int | None = None) -> Tensor:
    """Returns ``[N, C]`` class probabilities, with a row for each node of ``data`` in its order.

    Rows sum to 1, except for multi-label data, where each entry is a probability of its own.
    Column ``c`` is class ``c`` of the fit, which is ``model.class_names[c]``.

    Where the model and ``data`` both have names, nodes, classes and feature columns are matched by
    them. Without ``node_names`` or ``n_id``, a model that holds a row for each node needs its own
    nodes first and in their order, and raises a ``ValueError`` for any other graph.

    Args:
        model: A fitted model.
        data: The graph. Of a ``HeteroData``, only the nodes of the labelled type get a row. The
            rows of a list or data set of graphs follow each other.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, fit, predict
        >>> data = KarateClub()[0]
        >>> model = build_model("relational", data)
        >>> history = fit(model, data)
        >>> predict(model, data).shape
        torch.Size([34, 4])
    """
    data = as_one_graph(data, training=False)
    if own_name(model) is None:
        of_module: Any = _method_of_module(model, data).predict
        with evaluating(model):
            return of_module(model, Task(data))
    method = method_named(name_of(model))
    if method.predict is None:
        raise TypeError(f"{type(model).__name__} learns vectors and no labels; call embed()")
    with seen_by(model, data, split, new_nodes=method.new_nodes) as task, evaluating(model):
        check_scores(task.num_nodes, getattr(model, "out_channels", None) or 0, task.device)
        return _of_targets(method.predict(model, task), task)


@torch.no_grad()
def embed(model: Any, data: Data | HeteroData, *, node_type: str | None = None) -> Tensor:
    """Returns the model's vector for each node of ``data``, in its order.

    Nodes are matched as in :func:`predict`, where ``model.embed()`` keeps the order of the fit.
    ``auto``, ``PlanetoidT`` and ``PlanetoidG`` give a new node the mean of its neighbours' vectors.

    Args:
        model: A fitted Planetoid model or embedding.
        data: The graph.
        node_type: Which type of a ``HeteroData`` to return; by default the labelled one.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, embed, fit
        >>> data = KarateClub()[0]
        >>> model = build_model("deepwalk", data, embedding_dim=8)
        >>> history = fit(model, data, seed=0)
        >>> embed(model, data).shape
        torch.Size([34, 8])
    """
    method = method_named(name_of(model))
    if not hasattr(model, "embed"):
        raise TypeError(f"{type(model).__name__} has no vectors; fit a DeepWalk or a PlanetoidT")
    with seen_by(model, data, new_nodes=method.embed is not None) as task, evaluating(model):
        types = {nodes.name: nodes for nodes in task.node_types}
        if node_type not in types and (node_type is not None or _has_no_target(method, task)):
            raise ValueError(f"'node_type' must be one of {list(types)}, got {node_type!r}")
        nodes = task.node_types[0] if node_type is None else types[node_type]
        if method.embed is not None and task.alignment is not None and task.alignment.has_new:
            z = method.embed(model, task)
        else:
            z = model.embed(task.raw_x) if method.inductive else model.embed(n_id=task.n_id)
        return z[nodes.start : nodes.stop].clone()


def _method_of_module(model: Module, data: Data | HeteroData) -> Method:
    from pyg_planetoid.gnn.method import method_for

    return method_for(model, data)


def _has_no_target(method: Method, task: Task) -> bool:
    return method.predict is None and len(task.node_types) > 1 and not task.has_labels


def _of_targets(rows: Tensor, task: Task) -> Tensor:
    return rows[: task.num_targets].clone() if len(rows) > task.num_targets else rows


def _check_recipe(recipe: str) -> str:
    if recipe not in RECIPES:
        raise ValueError(f"'recipe' must be 'default' or 'paper', got {recipe!r}")
    return recipe
