"""What a method may see of a graph."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zlib import crc32

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data import relations as by_relation
from pyg_planetoid.data.edges import Edges, check_data, read_edges
from pyg_planetoid.data.features import as_features, check_no_infinity
from pyg_planetoid.data.flat_features import continuous_columns, flat_features
from pyg_planetoid.data.hashes import hash_links
from pyg_planetoid.data.labels import Labels, check_classes, match_classes, read_store_labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.node_types import NodeType, as_list, read_node_types
from pyg_planetoid.data.schema import LINK, Relation, Schema

if TYPE_CHECKING:
    from pyg_planetoid.data.alignment import Alignment


class Task:
    """A checked view of ``data`` that shows training and validation labels and no others.

    Methods read a graph through this class alone. Each part is checked when it is first asked
    for, so a method is never refused for a part that it does not use.

    A ``HeteroData`` appears as one flat graph, whose first nodes are those of the labelled type.
    :attr:`node_types` and :attr:`relations` show its parts. A ``Data`` has one type, and one
    relation or one for each ``edge_type``.

    Args:
        data: The graph.
        split: The column to use of masks with shape ``[N, S]``.
        schema: The types and relations of a fitted model, which the graph is then shown in.
        feature_encoding: Its columns, likewise.
        class_names: Its classes, likewise.

    Attributes:
        alignment: In ``predict``, for a model with a row for each node: which node is which.
    """

    def __init__(
        self,
        data: Data | HeteroData,
        split: int = 0,
        *,
        schema: Schema | None = None,
        feature_encoding: dict[str, Any] | None = None,
        class_names: list[Any] | None = None,
    ) -> None:
        self._data = data if isinstance(data, HeteroData) else check_data(data)
        self.split, self._schema = split, schema
        self._feature_encoding, self._class_names = feature_encoding, class_names
        self.is_typed = isinstance(data, HeteroData) or (schema is not None and schema.typed)
        self.alignment: Alignment | None = None

    @cached_property
    def node_types(self) -> list[NodeType]:
        """Each type's range of nodes and its own features, with the labelled type first."""
        return read_node_types(self._data, self._schema, self._feature_encoding)

    @cached_property
    def num_nodes(self) -> int:
        return self.node_types[-1].stop

    @property
    def num_targets(self) -> int:
        """The number of nodes of the labelled type."""
        return self.node_types[0].stop

    @cached_property
    def device(self) -> torch.device:
        for key in ("edge_index", "x", "y", "adj_t"):
            for store in self._data.stores:
                if isinstance(value := store.get(key), Tensor):
                    return value.device
        return torch.device("cpu")

    @cached_property
    def schema(self) -> Schema:
        if self._schema is not None:
            return self._schema
        widths = {nodes.name: nodes.width for nodes in self.node_types}
        if not self.is_typed:
            return Schema(False, widths, {}, by_relation.relation_names(self._edge_types), {})
        numbers = {nodes.name: continuous_columns(nodes) for nodes in self.node_types}
        return Schema(True, widths, numbers, list(self.relations), self._listed[1])

    @property
    def has_edges(self) -> bool:
        """Whether ``data`` has a graph, with at least one edge."""
        if self.is_typed:
            return any(self.relations.values())
        return self._has_graph and len(self.edges) > 0

    @cached_property
    def edges(self) -> Edges:
        """All edges. Those between two types of node are listed both ways."""
        if not self.is_typed:
            return read_edges(self._data)
        if not self.relations:
            raise ValueError("this method needs edges, but 'data' has no relation")
        return by_relation.flat_edges(self.relations)

    @cached_property
    def relations(self) -> dict[Relation, Edges]:
        """The edges by (source type, name, target type), without those that mirror another."""
        if isinstance(self._data, HeteroData):
            found = self._listed[0]
        elif self.is_typed and not self._has_graph:
            found = {}
        else:
            found = by_relation.split_edges(read_edges(self._data), self._edge_types)
        if self._schema is None:
            return found
        ends = torch.empty(0, dtype=torch.long, device=self.device)
        none = Edges(ends, ends, None, self.num_nodes)
        return by_relation.as_in_schema(found, self._schema, none)

    def link_hashes(self, ids: Tensor | int | None = None) -> Tensor:
        """A hash of the edges at each node; see :func:`hash_links`."""
        if not self.is_typed:
            kinds = self._edge_types
            return hash_links([(self.edges, 0 if kinds is None else kinds)], ids)
        tags = (crc32("\n".join(key).encode()) >> 1 for key in self.relations)
        return hash_links(list(zip(self.relations.values(), tags, strict=True)), ids)

    @property
    def has_features(self) -> bool:
        return any(nodes.has_features for nodes in self.node_types)

    @cached_property
    def raw_x(self) -> Tensor:
        """``data.x`` as it stands, for encoders that read something other than a matrix.

        The features of several types stand in columns of their own.
        """
        if not self.has_features:
            raise ValueError("this method needs node features, but 'data' has no 'x'")
        if len(self.node_types) == 1 and (x := self.node_types[0].x) is not None:
            return x
        return flat_features(self.node_types, self.schema, self.device)

    @cached_property
    def x(self) -> Tensor:
        """The features as a float32 matrix, strided or CSR, with NaN for missing values."""
        return check_no_infinity(as_features(self.raw_x)).detach()

    @property
    def n_id(self) -> Tensor | None:
        """The model's row for each node, or -1; ``None`` if these are all its nodes, in order."""
        if self.alignment is not None:
            return None if self.alignment.in_order else self.alignment.rows
        return None if self.is_typed else self.node_types[0].n_id

    def check_whole(self) -> None:
        """Refuses a subgraph: a table learnt by its rows would later be read by its ``n_id``."""
        if any(nodes.is_renumbered for nodes in self.node_types):
            raise ValueError(
                "'data' has an 'n_id', so it is part of a larger graph; fit on that graph, or "
                "delete data.n_id to make this a graph of its own"
            )

    @property
    def class_names(self) -> list[Any] | None:
        """What ``data`` calls its classes."""
        names = self.node_types[0].get("class_names")
        return as_list(getattr(self._data, "class_names", None) if names is None else names)

    @cached_property
    def has_labels(self) -> bool:
        """Whether any node has a training label."""
        return bool(self._train_as_given)

    @cached_property
    def train(self) -> Labels:
        labels = self._checked(self._train_as_given, "train_mask")
        if labels is None:
            raise ValueError("this method needs labels: 'data' must have 'y' and 'train_mask'")
        return labels

    @cached_property
    def val(self) -> Labels | None:
        return self._checked(self._read_labels("val_mask"), "val_mask")

    @cached_property
    def num_classes(self) -> int:
        """One more than the largest class among the training and validation labels."""
        return max(self.train.num_classes, self.val.num_classes if self.val else 0)

    def check_classes(self, out_channels: int) -> None:
        """Refuses a model that has no column for a training or validation class."""
        for labels in filter(None, (self.train, self.val)):
            check_classes(labels, out_channels)

    def check_fit(self, model: Module) -> None:
        """Refuses to train ``model``, on the devices where it is now, if that cannot fit.

        This counts only what every method needs: the model, and at least an eighth of its
        parameters again. Each checks for itself what else it holds.
        """
        sizes: Counter[torch.device] = Counter()
        for tensor in model.parameters():
            sizes[tensor.device] += bytes_of(tensor) * 9 // 8
        for buffer in model.buffers():
            sizes[buffer.device] += bytes_of(buffer)
        what = f"training {type(model).__name__} on {self.num_nodes:,} nodes"
        for device, size in sizes.items():
            check_memory(size, what, device)

    @property
    def _has_graph(self) -> bool:
        return any(getattr(self._data, key, None) is not None for key in ("edge_index", "adj_t"))

    @cached_property
    def _listed(self) -> tuple[dict[Relation, Edges], dict[Relation, Relation]]:
        return by_relation.read_relations(self._data, self.node_types, self._schema)

    @cached_property
    def _edge_types(self) -> Tensor | None:
        ignored = self._schema is not None and self._schema.relations == [LINK]
        return None if ignored else by_relation.edge_types_of(self._data)

    @cached_property
    def _train_as_given(self) -> Labels | None:
        return self._read_labels("train_mask")

    def _read_labels(self, mask: str) -> Labels | None:
        target = self.node_types[0]
        return read_store_labels(target.store, len(target), mask, self.split)

    def _checked(self, labels: Labels | None, mask: str) -> Labels | None:
        if labels is None:
            return None
        if len(labels) == 0:
            raise ValueError(f"'{mask}' selects no node with a known label")
        labels = match_classes(labels, self.class_names, self._class_names)
        return Labels(labels.index.to(self.device), labels.y.to(self.device))


def bytes_of(tensor: Tensor) -> int:
    return 0 if is_lazy(tensor) or tensor.layout != torch.strided else tensor.nbytes
