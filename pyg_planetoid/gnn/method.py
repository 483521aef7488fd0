"""``fit`` and ``predict`` for any module with ``forward(x, edge_index)``."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.memory import total_memory
from pyg_planetoid.data.numbers import check_count, check_options, check_positive
from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.batches import Seeds
from pyg_planetoid.gnn.best import Best, state_of
from pyg_planetoid.gnn.caller import Caller, parameters_of, uncached
from pyg_planetoid.gnn.loss import TEACHER_WEIGHT, PlanetoidLoss, teacher_for
from pyg_planetoid.gnn.teacher import Teacher
from pyg_planetoid.nn.stepper import Stepper, Trainee
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.ranks import forked_generators, seed_generators
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.metrics import to_probabilities
from pyg_planetoid.train.method import Method

STEPS, MOST_STEPS, EPOCHS = 200, 2000, 10
BATCH_SIZE = 1024
_ROUND, _SAMPLED_ROUNDS = 5, 20  # steps between validations; or in mini-batches, how many of those
_MAX_VALIDATION = 8192  # nodes, in mini-batches
_CPU_STEP = 2**31  # bytes of messages; past this a step is slow, even where memory suffices
_MULTI_LABEL = "_planetoid_multi_label"


@dataclass(frozen=True)
class Options:
    """What ``fit`` takes as options for a user's module; docs/pyg.md explains each."""

    steps: int | None = None
    lr: float = 0.01
    weight_decay: float = 5e-4
    batch_size: int | None = None
    num_neighbors: Sequence[int] | None = None
    teacher_weight: float = TEACHER_WEIGHT
    teacher: Teacher | dict[str, Any] | None = None
    reset: bool = True

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Options":
        return check_options(cls, options, "the fit of a module")

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        if not isinstance(self.num_neighbors, list | tuple | None):
            raise TypeError("'num_neighbors' must be a list with a number for each hop")
        for count in self.num_neighbors or ():
            check_count("num_neighbors", count, minimum=-1)
        check_positive("lr", self.lr)
        for name in ("weight_decay", "teacher_weight"):
            check_positive(name, getattr(self, name), or_zero=True)


def method_for(model: Module, data: Data | HeteroData) -> Method:
    parameters_of(model)
    parts = partial(_fit, data), partial(_predict, data)
    return Method(type(model), type(model), *parts, inductive=True, trains_away=True)


def _fit(data: Data | HeteroData, model: Module, task: Task, run: Run, **given: Any) -> None:
    options = Options.of(given)
    if run.recipe != "default":
        raise ValueError(f"a module of your own has only the default recipe, not {run.recipe!r}")
    asked = options.batch_size is not None or options.num_neighbors is not None
    if asked and task.is_typed:
        raise ValueError(
            "'fit' trains on a HeteroData in one batch; for mini-batches, use PlanetoidLoss in a "
            "loop over a NeighborLoader"
        )
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise ValueError(f"{type(model).__name__} has no parameter to train")
    try:
        caller = Caller(model.to(run.device), data, task, run.device)
        caller.multi_label = task.train.multi_label
        _start(model, caller, run, options.reset)
        limit = total_memory(run.device) // 8
        limit = min(limit, _CPU_STEP) if run.device.type == "cpu" else limit
        sampled = asked or caller.size > limit
        with uncached(model) if sampled else nullcontext():
            _train(model, caller, task, run, options, sampled)
        setattr(model, _MULTI_LABEL, task.train.multi_label)
    finally:
        model.to(task.device)


def _start(model: Module, caller: Caller, run: Run, reset: bool) -> None:
    """Sizes lazy layers, and gives all ranks the same first weights."""
    held = model.parameters() if reset else model.state_dict(keep_vars=True).values()
    kept = [t for t in held if isinstance(t, Tensor) and not is_lazy(t) and not t.requires_grad]
    values = [tensor.clone() for tensor in kept]
    caller.measure()
    run.seed_torch()
    if reset:
        _reset(model)
    copy_into(kept, values)
    for tensor in state_of(model):
        run.ranks.broadcast(tensor)


def _reset(module: Module) -> None:
    """Resets the parts that know how. A part with frozen weights alone is pretrained."""
    trains = [parameter.requires_grad for parameter in module.parameters()]
    if trains and not any(trains):
        return
    for child in module.children():  # many a reset_parameters forgets one
        _reset(child)
    if callable(reset := getattr(module, "reset_parameters", None)):
        reset()


def _train(
    model: Module, caller: Caller, task: Task, run: Run, options: Options, sampled: bool
) -> None:
    size, fan_outs = options.batch_size or BATCH_SIZE, options.num_neighbors or caller.fan_outs
    needed = 2 * EPOCHS * len(task.train) // (size * run.ranks.size) if sampled else 0
    steps = options.steps or min(max(needed, STEPS), MOST_STEPS)
    length = max(steps // _SAMPLED_ROUNDS, _ROUND) if sampled else _ROUND

    with forked_generators(run.device):
        teacher = teacher_for(task, run, options.teacher) if options.teacher_weight else None
    weights: dict[str, Any] = {"teacher_weight": options.teacher_weight, "context_weight": 0.0}
    criterion = PlanetoidLoss(task, steps, teacher=teacher, seed=run.seed, **weights).to(run.device)
    seeds = Seeds(task, teacher, size) if sampled else None

    def loss(nodes: Tensor) -> Tensor:
        if seeds is None:
            return criterion(caller.whole())
        return criterion(caller.around(nodes, fan_outs), nodes)

    def logits_of(nodes: Tensor) -> Tensor:
        return _in_batches(caller, nodes, size, fan_outs) if seeds else caller.whole()[nodes]

    best = Best(model, task, teacher, logits_of, run, _MAX_VALIDATION if sampled else None)
    stepper = Stepper([Trainee(model, options.lr, options.weight_decay)], loss, run, replays=False)
    keep = [*state_of(model), stepper, criterion, *best.tensors]
    for done in run.steps(-(-steps // length), "Network", keep):
        with run.ranks.own_draws(run.device):
            model.train()
            for _ in range(min(length, steps - done * length)):
                value = stepper(seeds.draw() if seeds else task.train.index)
        stepper.merge()
        run.ranks.share_buffers(criterion)
        run.history.iterations = criterion.step
        run.log(criterion.step, loss=run.ranks.sum(value / run.ranks.size))
        best.consider(criterion.step)
    best.restore()
    if not all(parameter.sum().isfinite() for parameter in stepper.parameters):
        raise ValueError("training diverged; lower 'lr', or look for NaN in the model's output")
    run.history.chosen["trust_in_teacher"] = criterion.trust
    if sampled:
        run.history.chosen |= {"batch_size": size, "num_neighbors": list(fan_outs)}


def _in_batches(caller: Caller, nodes: Tensor, size: int, fan_outs: Sequence[int]) -> Tensor:
    """Logits from sampled neighbourhoods, which are the same in each call."""
    with forked_generators(nodes.device):
        seed_generators(nodes.device, 0)
        return torch.cat([caller.around(seeds, fan_outs) for seeds in nodes.split(size)])


def _predict(data: Data | HeteroData, model: Module, task: Task) -> Tensor:
    device = next((parameter.device for parameter in model.parameters()), task.device)
    caller = Caller(model, data, task, device)
    y = task.node_types[0].get("y")
    looks_so = isinstance(y, Tensor) and y.dim() == 2 and y.size(1) > 1
    caller.multi_label = getattr(model, _MULTI_LABEL, looks_so)
    with uncached(model):
        logits = caller.measure()
        if logits is None and caller.size <= total_memory(device) // 4:
            logits = caller.whole()
        elif logits is None:
            nodes = torch.arange(task.num_nodes, device=task.device)
            logits = _in_batches(caller, nodes, BATCH_SIZE, caller.fan_outs)
    return to_probabilities(logits.float(), caller.multi_label).to(task.device)
