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
from torch_geometric.data import Batch, Data, HeteroData

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.data.fingerprint import Fingerprint
from pyg_planetoid.sampler.batches import label_fields, visible_labels
from pyg_planetoid.sampler.context import Context
from pyg_planetoid.sampler.metapath import unpack_relation

# By a context's pairs: the graph that they were last checked against, and which of them it allows.
_checked = WeakIdKeyDictionary()
_ORIGIN, _GRAPHS = "context_origin", ("edge_index", "adj_t")


class ChecksContext:
    """Makes ``data.context`` follow the present edges and training labels."""

    @property
    def context(self: Any) -> Context:
        context = self.stores[0].context
        if _ORIGIN not in self.stores[0]:
            return context
        state, last = _state_of(self), _checked.get(context["pair_index"])
        if last is None or last[0] != state:
            for store in self.edge_stores:
                _check_edges_remain(store)
            last = _checked[context["pair_index"]] = state, _allowed(self, context)
        return context if last[1] is None else _select(context, last[1])

    def keys(self: Any) -> list[str]:
        """Without the note of origin, whose size differs between graphs that are stacked."""
        keys = super().keys()  # type: ignore[misc]
        return [key for key in keys if key != _ORIGIN]

    def __getitem__(self: Any, key: Any) -> Any:
        is_context = isinstance(key, str) and key == "context" and key in self.stores[0]
        return self.context if is_context else super().__getitem__(key)  # type: ignore[misc]

    def __cat_dim__(self, key: str, *args: Any, **kwargs: Any) -> Any:
        return -1 if key == "pair_index" else super().__cat_dim__(key, *args, **kwargs)  # type: ignore[misc]

    def __inc__(self, key: str, *args: Any, **kwargs: Any) -> Any:
        if key == "pair_index" and isinstance(self, HeteroData):
            return _paired_nodes(self).num_nodes
        return super().__inc__(key, *args, **kwargs)  # type: ignore[misc]


class ContextData(ChecksContext, Data):
    """A ``Data`` with a stored context."""


class ContextHeteroData(ChecksContext, HeteroData):
    """A ``HeteroData`` with a stored context."""


torch.serialization.add_safe_globals([ContextData, ContextHeteroData])


def store_context(data: Any, context: Context, split: int, node_type: Any) -> Any:
    """Sets ``data.context``, and notes in ``context_origin`` what it was drawn from."""
    base: type = type(data)
    object.__setattr__(data, "__class__", _checking(base))  # Data would store it as a field
    data.context = context
    data.stores[0][_ORIGIN] = {}
    for store in data.edge_stores:
        # The graph itself and no copy, under its own name, by which PyG batches it.
        store[_ORIGIN] = {key: store[key] for key in _GRAPHS if key in store}
    data.stores[0][_ORIGIN] |= {"split": split} | ({"type": node_type} if node_type else {})
    _checked[context["pair_index"]] = _state_of(data), None
    return data


def _note(data: Any, key: str) -> Any:
    """A plain value of the origin, of which a batch holds one for each graph."""
    value = data.stores[0][_ORIGIN][key]
    return value[0] if isinstance(value, list | Tensor) else value


def _paired_nodes(data: Any) -> Any:
    if not isinstance(data, HeteroData):
        return data
    return dict(data.node_items()).get(_note(data, "type"))


def _state_of(data: Any) -> tuple[Fingerprint, Fingerprint]:
    graphs = [store.get(key) for store in data.edge_stores for key in _GRAPHS]
    labels = label_fields(_paired_nodes(data))
    return Fingerprint(*graphs, by_content=False), Fingerprint(*labels, by_content=True)


def _check_edges_remain(store: Any) -> None:
    """A walk cannot be told from its pairs, so none can be kept if any edge is gone."""
    old, new = _edge_keys(store.get(_ORIGIN, {})), _edge_keys(store)
    if old is None or new is None:  # a new relation, or a graph that is dense or dropped by now
        return
    if not store.is_bipartite():
        old = old[old >> 32 != old & 0xFFFFFFFF]  # Self-loops may come and go.
    if not (torch.equal(old, new := new.to(old.device)) or torch.isin(old, new).all()):
        raise ValueError(
            "'data.context' was drawn on edges that this graph no longer has, so it would train on "
            "held-out edges or on the wrong nodes; apply PlanetoidContextSampler after any split, "
            "subgraph or loader, not before"
        )


def _edge_keys(store: Any) -> Tensor | None:
    if "edge_index" in store:
        edges = check_edges(store["edge_index"])
    elif "adj_t" in store:
        edges = check_edges(unpack_relation(store["adj_t"])[0])
    else:
        return None
    return edges.source.long() << 32 | edges.target


def _allowed(data: Any, context: Context) -> Tensor | None:
    """The pairs that read no label outside the training mask; ``None`` for all."""
    labels = visible_labels(_paired_nodes(data), int(_note(data, "split")))
    pairs = context["pair_index"][:, context["from_labels"]]
    known = pairs[0, :0] if labels is None else labels.index.to(pairs.device)
    kept = ~context["from_labels"]
    kept[context["from_labels"]] = torch.isin(pairs, known).all(dim=0)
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
    if base in (Data, HeteroData):
        return ContextData if base is Data else ContextHeteroData
    name = f"{base.__module__}:{base.__qualname__}".replace(".", "/")
    members = {"__module__": __name__, "__qualname__": name}
    return type(base)(f"Context{base.__name__}", (ChecksContext, base), members)  # type: ignore[misc]


def __getattr__(name: str) -> type:
    module, found, path = name.replace("/", ".").partition(":")
    if not found:
        raise AttributeError(name)
    return _checking(reduce(getattr, path.split("."), import_module(module)))  # type: ignore[arg-type]
