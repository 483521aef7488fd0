"""The methods by name, and what each must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

# name: (module in train.methods, name of the model's class). The modules are imported on first
# use. This file imports no torch, so that the command line can list the names at once.
METHODS = {
    "planetoid-t": ("planetoid", "PlanetoidT"),
    "planetoid-i": ("planetoid", "PlanetoidI"),
    "planetoid-g": ("planetoid", "PlanetoidG"),
    "feat": ("feat", "Feat"),
    "manireg": ("manireg", "ManiReg"),
    "semiemb": ("semiemb", "SemiEmb"),
    "tsvm": ("tsvm", "TSVM"),
    "graph-emb": ("graph_emb", "GraphEmb"),
    "graph-glove": ("graph_emb", "GloVeEmb"),
    "relational": ("relational", "RelationalClassifier"),
    "ica": ("ica", "IterativeClassifier"),
    "belief-prop": ("belief_prop", "BeliefPropagation"),
    "diel": ("diel", "DIEL"),
}

# Models that learn vectors and no labels.
EMBEDDINGS = {
    "deepwalk": ("deep_walk", "DeepWalk"),
    "glove": ("graph_glove", "GraphGloVe"),
}

RECIPES = ("default", "paper")
CHECKPOINT_EVERY = 30.0  # seconds


@dataclass(frozen=True)
class Method:
    """One method. Its module lists it in ``PROVIDES``, a dict by the method's name.

    A model holds all that it knows in its ``state_dict`` and in attributes named after its
    constructor's arguments. That is what ``save`` writes.

    Attributes:
        model: The model's class.
        build: ``(task, recipe, **options)`` to an untrained model, sized for the task.
        fit: ``(model, task, run, **options)``; trains the model, which has just been reset.
        predict: ``(model, task)`` to ``[N, C]`` probabilities; ``None`` for an embedding.
        needs_features: Whether it cannot run without ``data.x``.
        inductive: Whether it labels new nodes from their features alone.
        multi_label: Whether it takes ``y`` of shape ``[N, C]``.
        trains_away: Whether its default recipe can train layers away from the data's device.
    """

    model: type
    build: Callable[..., Any]
    fit: Callable[..., None]
    predict: Callable[..., Any] | None = None
    needs_features: bool = False
    inductive: bool = False
    multi_label: bool = True
    trains_away: bool = False


def method_named(name: str) -> Method:
    known = METHODS | EMBEDDINGS
    if name not in known:
        raise ValueError(f"unknown method {name!r}; choose one of {', '.join(known)}")
    return import_module(f"pyg_planetoid.train.methods.{known[name][0]}").PROVIDES[name]


def name_of(model: object) -> str:
    """The name of the method that trains ``model``, or a class that it derives from."""
    names = {cls: name for name, (_, cls) in (METHODS | EMBEDDINGS).items()}
    for cls in type(model).__mro__:
        if (name := names.get(cls.__name__)) and cls is method_named(name).model:
            return name
    raise TypeError(f"'model' must be one of this package's models, got {type(model).__name__}")
