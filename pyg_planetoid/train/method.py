"""The methods by name, and what each must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

# name: (module, name of the model's class). The modules are imported on first
# use. This file imports no torch, so that the command line can list the names at once.
METHODS = {
    "auto": ("auto.method", "AutoClassifier"),
    "planetoid-t": ("planetoid.method", "PlanetoidT"),
    "planetoid-i": ("planetoid.method", "PlanetoidI"),
    "planetoid-g": ("planetoid.method", "PlanetoidG"),
    "feat": ("baselines.fit_feat", "Feat"),
    "manireg": ("baselines.fit_manireg", "ManiReg"),
    "semiemb": ("baselines.fit_semiemb", "SemiEmb"),
    "tsvm": ("baselines.fit_tsvm", "TSVM"),
    "graph-emb": ("embeddings.fit_graph_emb", "GraphEmb"),
    "graph-glove": ("embeddings.fit_graph_emb", "GloVeEmb"),
    "relational": ("collective.fit_relational", "RelationalClassifier"),
    "ica": ("collective.fit_ica", "IterativeClassifier"),
    "belief-prop": ("collective.fit_belief_prop", "BeliefPropagation"),
    "diel": ("baselines.fit_diel", "DIEL"),
}

# Models that learn vectors and no labels.
EMBEDDINGS = {
    "deepwalk": ("embeddings.fit_deep_walk", "DeepWalk"),
    "glove": ("embeddings.fit_graph_glove", "GraphGloVe"),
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
        reads_features: Whether it uses ``data.x`` if there is one; ``needs_features`` implies it.
        inductive: Whether it labels new nodes from their features alone.
        new_nodes: Whether a model with a row for each node also labels nodes that have none; see
            ``task.alignment``.
        embed: ``(model, task)`` to the vectors of all nodes, where some of them are new.
        multi_label: Whether it takes ``y`` of shape ``[N, C]``.
        trains_away: Whether its default recipe can train layers away from the data's device.
    """

    model: type
    build: Callable[..., Any]
    fit: Callable[..., None]
    predict: Callable[..., Any] | None = None
    needs_features: bool = False
    reads_features: bool = False
    inductive: bool = False
    new_nodes: bool = False
    embed: Callable[..., Any] | None = None
    multi_label: bool = True
    trains_away: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "reads_features", self.reads_features or self.needs_features)


def method_named(name: str) -> Method:
    known = METHODS | EMBEDDINGS
    if name not in known:
        raise ValueError(f"unknown method {name!r}; choose one of {', '.join(known)}")
    return import_module(f"pyg_planetoid.{known[name][0]}").PROVIDES[name]


def own_name(model: object) -> str | None:
    """The name of the method that trains ``model``, or a class that it derives from, if any."""
    names = {cls: name for name, (_, cls) in (METHODS | EMBEDDINGS).items()}
    for cls in type(model).__mro__:
        if (name := names.get(cls.__name__)) and cls is method_named(name).model:
            return name
    return None


def name_of(model: object) -> str:
    """As :func:`own_name`, where a module of the user's will not do."""
    if (name := own_name(model)) is None:
        raise TypeError(f"'model' must be one of this package's models, got {type(model).__name__}")
    return name
