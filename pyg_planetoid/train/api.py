"""One way to run every method."""

import time
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data

from pyg_planetoid.data.labels import check_scores
from pyg_planetoid.data.numbers import check_positive
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.paths import PathLike
from pyg_planetoid.runtime.ranks import Ranks, forked_generators, own_generators
from pyg_planetoid.runtime.run import History, Run
from pyg_planetoid.train.isolation import in_float32, undone_on_failure
from pyg_planetoid.train.method import CHECKPOINT_EVERY, RECIPES, method_named, name_of
from pyg_planetoid.train.setup import agree, layers_device, open_checkpoint, settle_seed


@torch.inference_mode(False)
def build_model(
    name: str, data: Data, *, recipe: str = "default", split: int = 0, **options: Any
) -> Any:
    """Returns the untrained model of a method, sized for ``data`` and on its device.

    The number of classes comes from the training and validation labels alone. Pass
    ``out_channels`` if there are more.

    Args:
        name: The method, such as ``"planetoid-t"``.
        data: The graph.
        recipe: ``"paper"`` gives the published sizes.
        split: The column to use of masks with shape ``[N, S]``.
        **options: Arguments of the model's constructor.
    """
    task = Task(data, split)
    with own_generators():
        return method_named(name).build(task, _check_recipe(recipe), **options).to(task.device)


@torch.inference_mode(False)
@torch.enable_grad()
def fit(
    model: Module,
    data: Data,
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
    the call fails or is interrupted.

    Args:
        model: Any model of this package.
        data: The graph.
        recipe: ``"default"`` is the best that we know, ``"paper"`` the published algorithm.
        seed: Fixes the initial weights and every draw. ``None`` takes a seed from torch's global
            generator.
        progress: Whether to show a progress bar. ``None`` shows one on a terminal.
        split: The column to use of masks with shape ``[N, S]``.
        device: Where the layers of a Planetoid model train, while the graph, the features and
            any table stay on the CPU.
        checkpoint: A folder in which a long fit keeps its state. The same call then goes on from
            there, and ends with the model of an unbroken one.
        checkpoint_every: The least number of seconds between two writes to it.
        distributed: Whether the processes of ``torchrun``, or of an existing process group,
            share the work. All must then make the same call, and all get the same model.
        **options: The method's training options.
    """
    started = time.perf_counter()
    name = name_of(model)
    method, task = method_named(name), Task(data, split)
    if method.predict is not None and task.train.multi_label and not method.multi_label:
        raise ValueError(f"'{name}' gives each node one class, but 'y' is multi-label")
    device = layers_device(device, task, _check_recipe(recipe) == "default" and method.trains_away)
    ranks, folder = Ranks.join(device) if distributed else Ranks(), open_checkpoint(checkpoint)
    every = check_positive("checkpoint_every", checkpoint_every, or_zero=True)
    run = Run(recipe, settle_seed(seed, ranks, folder), progress, device, ranks, folder, every)

    task.check_fit(model.to(task.device))
    try:
        with undone_on_failure(model), in_float32(model, device), forked_generators(device):
            agree(model, task, run, options)
            run.seed_torch()
            model.reset_parameters()  # type: ignore[operator]
            method.fit(model.train(), task, run, **options)
    finally:
        model.zero_grad()
        model.eval()
    return run.finish(time.perf_counter() - started)


@torch.no_grad()
def predict(model: Module, data: Data, *, split: int = 0) -> Tensor:
    """Returns ``[N, C]`` class probabilities; column ``c`` is class ``c``.

    Rows sum to 1, except for multi-label data, where each entry is a probability of its own.
    """
    method = method_named(name_of(model))
    if method.predict is None:
        raise TypeError(f"{type(model).__name__} learns vectors and no labels; call its embed()")
    task = Task(data, split)
    check_scores(task.num_nodes, getattr(model, "out_channels", None) or 0, task.device)
    was_training = model.training
    try:
        return method.predict(model.eval(), task)
    finally:
        model.train(was_training)


def _check_recipe(recipe: str) -> str:
    if recipe not in RECIPES:
        raise ValueError(f"'recipe' must be 'default' or 'paper', got {recipe!r}")
    return recipe
