"""Keeps a stored context from leaking what a later transform holds out.

PyG's splits and loaders pass on an attribute that they do not know, and the loss sees the context
alone. So the check stands where the two last meet: in ``data.context``. It belongs to the class of
``data``, which PyG keeps through copies, batches and the files of a ``pre_transform``.
"""

from functools import cache, reduce
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import Batch, Data

from pyg_planetoid.data.edges import Edges, check_edges, graph_of
from pyg_planetoid.data.fingerprint import Fingerprint
from pyg_planetoid.sampler.batches import visible_labels
from pyg_planetoid.sampler.context import Context

# By a context's pairs: the graph that they were last checked against, and which of them it allows.
_checked = WeakIdKeyDictionary()


class ChecksContext:
    """Makes ``data.context`` follow the present edges and training labels."""

    @property
    def context(self: Any) -> Context:
        context, origin = self._store.context, self._store.get("context_origin")
        if origin is None:
            return context
        state, last = _state_of(self), _checked.get(context["pair_index"])
        if last is None or last[0] != state:
            _check_edges_remain(self, origin)
            last = _checked[context["pair_index"]] = state, _allowed(self, context, origin)
        return context if last[1] is None else _select(context, last[1])

    def keys(self) -> list[str]:
        """Without the note of origin, whose size differs between graphs that are stacked."""
        return [key for key in super().keys() if key != "context_origin"]  # type: ignore[misc]  # noqa: SIM118

    def __getitem__(self, key: Any) -> Any:
        is_context = isinstance(key, str) and key == "context" and key in self._store  # type: ignore[attr-defined]
        return self.context if is_context else super().__getitem__(key)  # type: ignore[misc]


class ContextData(ChecksContext, Data):
    """A ``Data`` with a stored context."""


torch.serialization.add_safe_globals([ContextData])


def store_context(data: Data, context: Context, split: int) -> Data:
    """Sets ``data.context``, and notes in ``data.context_origin`` what it was drawn from."""
    object.__setattr__(data, "__class__", _checking(type(data)))  # Data would store it as a field
    # The graph itself and no copy, under its own name, by which PyG batches it.
    name = "adj_t" if data.edge_index is None else "edge_index"
    data.context, data.context_origin = context, {name: graph_of(data)[0], "split": split}
    _checked[context["pair_index"]] = _state_of(data), None
    return data


def _state_of(data: Data) -> tuple[Fingerprint, Fingerprint]:
    graph = Fingerprint(data.edge_index, getattr(data, "adj_t", None), by_content=False)
    return graph, Fingerprint(data.y, getattr(data, "train_mask", None), by_content=True)


def _check_edges_remain(data: Data, origin: dict[str, Any]) -> None:
    """A walk cannot be told from its pairs, so none can be kept if any edge is gone."""
    before = check_edges(origin.get("edge_index", origin.get("adj_t")))
    if data.edge_index is None and getattr(data, "adj_t", None) is None:
        return  # The graph is dense now, or a model without one is to be trained.
    now = check_edges(graph_of(data)[0])
    old, new = _keys(before), _keys(now).to(before.source.device)
    if not (torch.equal(old, new) or torch.isin(old, new).all()):
        raise ValueError(
            "'data.context' was drawn on edges that this graph no longer has, so it would train on "
            "held-out edges or on the wrong nodes; apply PlanetoidContextSampler after any split, "
            "subgraph or loader, not before"
        )


def _keys(edges: Edges) -> Tensor:
    return (edges.source.long() << 32 | edges.target)[edges.source != edges.target]


def _allowed(data: Data, context: Context, origin: dict[str, Any]) -> Tensor | None:
    """The pairs that read no label outside the training mask; ``None`` for all."""
    known = torch.zeros(data.num_nodes, dtype=torch.bool, device=context["sign"].device)
    labels = visible_labels(data, int(torch.as_tensor(origin["split"]).view(-1)[0]))
    if labels is not None:
        known[labels.index.to(known.device)] = True
    kept = ~context["from_labels"]
    kept[context["from_labels"]] = known[context["pair_index"][:, context["from_labels"]]].all(0)
    return None if kept.all() else kept.nonzero().view(-1)


def _select(context: Any, rows: Tensor) -> Any:
    return {key: t.index_select(int(key == "pair_index"), rows) for key, t in context.items()}


@cache
def _checking(base: type) -> type:
    """``base`` with the check. The name says how to make it again, so that it can be unpickled."""
    if issubclass(base, ChecksContext):
        return base
    if issubclass(base, Batch):
        return type(Batch(_base_cls=_checking(base.__bases__[1])))
    if base is Data:
        return ContextData
    name = f"{base.__module__}:{base.__qualname__}".replace(".", "/")
    members = {"__module__": __name__, "__qualname__": name}
    return type(base)(f"Context{base.__name__}", (ChecksContext, base), members)  # type: ignore[misc]


def __getattr__(name: str) -> type:
    module, found, path = name.replace("/", ".").partition(":")
    if not found:
        raise AttributeError(name)
    return _checking(reduce(getattr, path.split("."), import_module(module)))  # type: ignore[arg-type]
