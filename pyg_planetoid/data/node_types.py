"""The nodes of a graph by type, numbered one type after another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.edges import check_edges, check_num_nodes
from pyg_planetoid.data.encoding import match_columns
from pyg_planetoid.data.features import check_tensor
from pyg_planetoid.data.schema import NODE, Schema


@dataclass(frozen=True, eq=False)
class NodeType:
    """The nodes ``start`` to ``stop`` of the flat graph.

    Attributes:
        name: The type.
        start: Its first node.
        stop: One past its last.
        store: The user's attributes for it. Methods read labels through ``Task`` alone.
        model_encoding: The columns that a fitted model expects.
    """

    name: str
    start: int
    stop: int
    store: Any
    model_encoding: dict[str, Any] | None = None

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def has_features(self) -> bool:
        return self.get("x") is not None

    @cached_property
    def x(self) -> Tensor | None:
        """Its own features, in the model's columns but otherwise as they stand."""
        if (x := self.get("x")) is None:
            return None
        if (rows := check_tensor(x).size(0)) != len(self):
            raise ValueError(f"'x' has {rows} rows, but {self.title} has {len(self)} nodes")
        return match_columns(x, self.get("feature_encoding"), self.model_encoding)

    @property
    def width(self) -> int:
        """The number of its features, or 0 if they are no matrix."""
        x: Any = self.x if self.model_encoding else self.get("x")
        return x.size(1) if hasattr(x, "dim") and x.dim() == 2 else 0

    @cached_property
    def names(self) -> list[Any] | None:
        """Its ``node_names``, if there is one for each node."""
        names = as_list(self.get("node_names"))
        return names if names and len(names) == len(self) else None

    @cached_property
    def n_id(self) -> Tensor | None:
        """Which nodes of the whole graph these are, if they were sampled from it."""
        n_id = self.get("n_id")
        if isinstance(n_id, Tensor) and n_id.shape != (len(self),):
            raise ValueError(f"'n_id' must have shape [{len(self)}], got {list(n_id.shape)}")
        return n_id

    @property
    def is_renumbered(self) -> bool:
        """Whether ``n_id`` is anything but 0, 1, 2 and so on."""
        return self.n_id is not None and not self.n_id.cpu().eq(torch.arange(len(self))).all()

    @property
    def title(self) -> str:
        return "the graph" if isinstance(self.store, Data) else f"the type {self.name!r}"

    def get(self, key: str) -> Any:
        return getattr(self.store, key, None)


def as_list(values: Any) -> list[Any] | None:
    """A list of plain values from a list, an array or a column. A list is not copied."""
    if values is None or isinstance(values, list):
        return values
    return values.tolist() if hasattr(values, "tolist") else list(values)


def read_node_types(
    data: Data | HeteroData, schema: Schema | None, encoding: dict[str, Any] | None
) -> list[NodeType]:
    """The labelled type first and the others by name; or all those of a model's ``schema``."""
    typed = isinstance(data, HeteroData)
    if schema is not None and typed and not schema.typed:
        raise TypeError("the model was fitted on a Data, but 'data' is a HeteroData")
    if isinstance(data, HeteroData):
        stores = {name: store for name, store in data.node_items() if len(store)}
        linked = {name for key, store in data.edge_items() if len(store) for name in key[::2]}
        names = _in_order(stores, linked | stores.keys(), schema)
        sizes = [_size(data, name, stores.get(name)) for name in names]
    else:  # for a typed model, these are nodes of the labelled type
        names = [NODE] if schema is None else list(schema.widths)
        size = int(data.num_nodes or len(getattr(data, "node_names", ())))
        stores, sizes = {names[0]: data}, [size] + [0] * (len(names) - 1)
    if not sizes or not sizes[0]:
        raise ValueError(
            "'data' has no nodes" + (f" of the type {names[0]!r}" if names[1:] else "")
        )
    check_num_nodes(sum(sizes))

    encodings = {} if encoding is None else encoding.get("types", {names[0]: encoding})
    types, start = [], 0
    for name, size in zip(names, sizes, strict=True):
        types.append(NodeType(name, start, start + size, stores.get(name), encodings.get(name)))
        start += size
        if schema is not None and schema.typed and types[-1].has_features:
            check_width(types[-1], schema)
    return types


def check_width(nodes: NodeType, schema: Schema) -> None:
    if nodes.width != (expected := schema.widths[nodes.name]):
        raise ValueError(
            f"{nodes.title} has {nodes.width} columns of features, but the model was fitted on "
            f"{expected}; give it the same columns, or fit again"
        )


def _in_order(stores: dict[str, Any], names: set[str], schema: Schema | None) -> list[str]:
    labelled = sorted(name for name, store in stores.items() if store.get("y") is not None)
    if len(labelled) > 1:
        raise ValueError(
            f"a model labels one type of node, but {' and '.join(map(repr, labelled))} have a 'y'; "
            f"keep one, as with del data[{labelled[-1]!r}].y"
        )
    if schema is None:
        return labelled + sorted(names - set(labelled))
    if unknown := names - schema.widths.keys():
        raise ValueError(
            f"the model knows no type of node {min(unknown)!r}, only {list(schema.widths)}; "
            "rename or remove it, or fit again"
        )
    if labelled not in ([], [schema.target]):
        raise ValueError(
            f"the model labels the type {schema.target!r}, but in 'data' it is {labelled[0]!r} "
            "that has a 'y'"
        )
    return list(schema.widths)


def _size(data: HeteroData, name: str, store: Any) -> int:
    """The number of nodes of a type, by its attributes or else by the largest id in its edges."""
    if store is not None and store.get("num_nodes") is not None:
        return check_num_nodes(int(store["num_nodes"]), minimum=0)
    for key in ("x", "y", "n_id", "node_names"):
        if store is not None and (value := store.get(key)) is not None:
            return check_tensor(value).size(0) if key == "x" else len(value)
    size = 0
    for key, edges in data.edge_items():
        for side in (side for side in (0, 1) if key[2 * side] == name):
            if edges.get("adj_t") is not None:
                size = max(size, edges.adj_t.size(1 - side))
            elif edges.get("edge_index") is not None and (found := check_edges(edges.edge_index)):
                size = max(size, int((found.source, found.target)[side].max()) + 1)
    return size
