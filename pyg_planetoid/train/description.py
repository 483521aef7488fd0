"""Tells one fit from another, so that a checkpoint or a second process is never a stranger's."""

import inspect
from collections.abc import Callable
from typing import Any

from torch.nn import Module
from torch.nn.parameter import is_lazy

from pyg_planetoid import __version__
from pyg_planetoid.data.fingerprint import digest
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.method import method_named, own_name


def describe(model: Module, task: Task, run: Run, options: dict[str, Any]) -> dict[str, Any]:
    """All that decides the result of a fit, as JSON. The keys are what errors call the parts."""
    # A lazy model has learnt its width if an earlier call was interrupted.
    if name := own_name(model):
        names = inspect.signature(method_named(name).model).parameters.keys() - {"in_channels"}
        arguments = {key: getattr(model, key, None) for key in sorted(names)}
    else:
        name, layers = type(model).__name__, [type(part).__name__ for part in model.modules()]
        arguments = {"layers": [layers, [getattr(m, "out_channels", 0) for m in model.modules()]]}
    return {
        "the version of pyg-planetoid": __version__,
        "the method": name,
        "the recipe": run.recipe,
        "the seed": run.seed,
        "the device": run.device.type,
        "the device that holds the graph": task.device.type,
        **{_title(key, value): _plain(value) for key, value in arguments.items()},
        **{f"the option '{key}'": _plain(value) for key, value in options.items()},
        "the edges": _part(lambda: [*vars(task.edges).values(), task.link_hashes()]),
        "the features": _part(lambda: [task.raw_x]),
        "the training labels": _part(lambda: vars(task.train).values()),
        "the validation labels": _part(lambda: vars(task.val).values() if task.val else []),
    }


def _title(argument: str, value: Any) -> str:
    if isinstance(value, Module):
        return f"the initial weights of '{argument}' (seed torch before you build it)"
    return f"the model's '{argument}'"


def _plain(value: Any) -> Any:
    if isinstance(value, Module):
        return digest(*(v for v in value.state_dict(keep_vars=True).values() if not is_lazy(v)))
    return value if value is None or type(value) in (bool, int, float, str) else digest(value)


def _part(read: Callable[[], Any]) -> str | None:
    """A part that is missing or bad is refused later, by a method that needs it."""
    try:
        return digest(*read())
    except (TypeError, ValueError):
        return None
