"""A model as JSON, from which it is built again around its tensors."""

import inspect
import json
from collections.abc import Container
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.parameter import is_lazy

from pyg_planetoid.data.fitted_module import FittedModule, Part
from pyg_planetoid.train.method import EMBEDDINGS, METHODS, method_named, name_of

_PACKAGE = "pyg_planetoid."


def blueprint_of(model: Module) -> dict[str, Any]:
    """The method, its constructor's arguments, the user's own modules, and what a fit added."""
    method = name_of(model)
    if type(model) is not method_named(method).model:
        raise TypeError(f"'model' is of your own class {type(model).__name__}; save its state_dict")
    arguments, modules = _arguments(model)
    parts = parts_of(model, modules)
    return {"method": method, "arguments": arguments, "modules": modules, "parts": parts}


def parts_of(model: Module, foreign: Container[str] = ()) -> dict[str, Any]:
    """By their paths, the submodules that a fit has added, outside the ``foreign`` ones."""
    return {
        path: {"kind": kind, "arguments": _arguments(part)[0]}
        for path, part in model.named_modules(remove_duplicate=False)
        if path and path.partition(".")[0] not in foreign and (kind := _kind_of(part))
    }


def add_parts(model: Module, parts: dict[str, Any], *, hollow: bool = False) -> None:
    """Builds those again, untrained. ``hollow`` ones have tables of one row."""
    with torch.random.fork_rng(devices=[]):
        for path, part in parts.items():
            owner, _, name = path.rpartition(".")
            kind, arguments = part["kind"], part["arguments"]
            built = _construct(kind, arguments) if hollow else _class_of(kind)(**arguments)
            setattr(model.get_submodule(owner), name, built)


def rebuild(
    blueprint: dict[str, Any],
    tensors: dict[str, Tensor],
    modules: dict[str, Module],
    *,
    may_lack_buffers: bool = False,
) -> Module:
    """The model of a blueprint with the state ``tensors``, which it takes over without a copy."""
    with torch.random.fork_rng(devices=[]):
        model = _construct(blueprint["method"], blueprint["arguments"] | modules)
    add_parts(model, blueprint.get("parts", {}), hollow=True)

    def own(state: dict[str, Tensor]) -> dict[str, Tensor]:
        return {key: value for key, value in state.items() if key.split(".")[0] not in modules}

    if may_lack_buffers:
        state = own(model.state_dict(keep_vars=True))
        tensors = {k: v for k, v in state.items() if not isinstance(v, Parameter)} | tensors
    for key, tensor in own(tensors).items():
        _make_room(model, key, tensor)
    model.load_state_dict(tensors)
    return model


def to_json(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, np.generic | np.ndarray | Tensor):
            return other.tolist()
        raise TypeError(f"{type(other).__name__} is not JSON")

    return json.dumps(value, default=plain, separators=(",", ":"))


def _arguments(model: Module) -> tuple[dict[str, Any], list[str]]:
    """The constructor's arguments that are JSON, and the names of those that are modules."""
    arguments, modules = {}, []
    own_constructor = type(model).__init__ is not Module.__init__
    for name in inspect.signature(type(model)).parameters if own_constructor else ():
        value = getattr(model, name)
        if isinstance(value, Module):
            modules.append(name)
            continue
        try:
            arguments[name] = json.loads(to_json(value))
        except TypeError:
            raise TypeError(
                f"'model' cannot be saved without pickle: its {name!r} is a {type(value).__name__}"
            ) from None
    return arguments, modules


def _kind_of(module: Module) -> str | None:
    """A method's name, or ``module:Class`` for a :class:`Part`."""
    cls = type(module)
    if isinstance(module, Part):
        return f"{cls.__module__.removeprefix(_PACKAGE)}:{cls.__name__}"
    is_model = any(cls.__name__ == name for _, name in (METHODS | EMBEDDINGS).values())
    return name_of(module) if is_model else None


def _class_of(kind: str) -> type:
    if ":" not in kind:
        return method_named(kind).model
    path, name = kind.split(":")
    cls = None if "__" in path else getattr(import_module(_PACKAGE + path), name, None)
    if not (isinstance(cls, type) and issubclass(cls, Part)):
        raise ValueError(f"{kind} is no part of a model")
    return cls


def _construct(kind: str, arguments: dict[str, Any]) -> Module:
    """The module, with tables of one row where it has a row for each node."""
    nodes = {"num_nodes": arguments["num_nodes"]} if arguments.get("num_nodes") else {}
    model = _class_of(kind)(**arguments | dict.fromkeys(nodes, 1))
    vars(model).update(nodes)
    return model


def _make_room(model: Module, key: str, stored: Tensor) -> None:
    """Gives a parameter or buffer the stored shape, which it may have taken on in ``fit``."""
    owner, _, name = key.rpartition(".")
    module = model.get_submodule(owner)
    if isinstance(module, FittedModule) and not hasattr(module, name):
        module.register_buffer(name, stored)
    elif is_lazy(present := getattr(module, name)):
        present.materialize(stored.shape, dtype=stored.dtype)
    elif not isinstance(present, Parameter):  # two buffers may begin as one tensor
        setattr(module, name, stored)
    else:
        present.data = stored
