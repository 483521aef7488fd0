"""Puts the edges, labels and features that a user gave together."""

from typing import Any

import pyarrow.compute as pc
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.io.edges.edge_list import EdgeList
from pyg_planetoid.io.edges.edge_sources import read_edges
from pyg_planetoid.io.links import edge_tensors, number_nodes
from pyg_planetoid.io.node_types import RELATION, edge_types, table_type
from pyg_planetoid.io.nodes.feature_columns import FeatureCells
from pyg_planetoid.io.nodes.label_columns import LabelCells, ends_with_class, label_cells
from pyg_planetoid.io.nodes.label_table import KnownLabels, merge_labels
from pyg_planetoid.io.nodes.node_rows import MAX_HANDWRITTEN_NODES, NodeRows, Nodes, twin_key
from pyg_planetoid.io.nodes.node_tables import (
    check_column_types,
    encoded_features,
    learned_features,
    node_columns,
    open_table,
)
from pyg_planetoid.io.options import Options
from pyg_planetoid.io.sources import Source
from pyg_planetoid.io.storage import name_nodes
from pyg_planetoid.io.table import Table, find_in_each, preview, warn


class GraphReader:
    """Reads one graph. A file that plays several parts is the same ``Source`` in each list."""

    def __init__(
        self,
        edges: list[Source],
        labels: list[Source],
        features: list[Source],
        options: Options,
        model: Any,
    ) -> None:
        self.edges, self.labels, self.features = edges, labels, features
        self.options, self.model, self.has_label_files = options, model, bool(labels)
        if not labels and options.label_column:  # Whichever tables have that column.
            self.labels = list(dict.fromkeys([*(s for s in edges if s.network), *features]))
            if not self.labels:
                raise ValueError("'label_column' needs a 'labels' or a 'features' file")
        self.saved = getattr(model, "feature_encoding", None) or {}
        self.class_names = getattr(model, "class_names", None) or None

    def read(self) -> Data | HeteroData:
        lists = read_edges(self.edges, self.options)
        tables = self._open_tables(lists)
        types = edge_types(self.edges, lists, tables, list(self.saved.get("types", ())))
        nodes, pieces = number_nodes(lists, types)
        is_typed = len(nodes) > 1 or any(relation != RELATION for _, relation, _ in pieces)
        is_typed |= "types" in self.saved
        if is_typed and self.model is not None and "columns" in self.saved:
            raise ValueError("the model was trained on one type of node and of edge, not several")
        for kind in self.saved.get("types", ()):
            nodes.setdefault(kind, Nodes())
        own = [edges for edges in lists if edges.data and edges.closed]
        if own and (is_typed or len(lists) > 1):
            raise ValueError(f"{own[0].origin} has features or labels of its own; give it alone")

        label_columns = self._label_columns(tables)
        kinds, rows = self._match(tables, nodes)
        for edges in lists:
            _settle_doubt(edges, list(rows.values()))
        cells = self._label_cells(rows, label_columns)
        target = self._target(kinds, [s for s in rows if any(c.rows is rows[s] for c in cells)])
        known = merge_labels(cells, self.options, self.class_names) if cells else None

        data: Any = HeteroData() if is_typed else own[0].data if own else Data()
        for key, (index, weight) in edge_tensors(pieces, self.options.directed).items():
            store = data[key] if is_typed else data
            store.edge_index, store.edge_weight = index, weight
        for kind, members in nodes.items():
            store = data[kind] if is_typed else data.stores[0]
            if known and kind == target:
                self._set_labels(store, known, len(members))
            parts = [rows[source] for source in self.features if kinds[source] == kind]
            self._set_features(
                store, kind, parts, cells, known if kind == target else None, len(members)
            )
            name_nodes(store, members.names.to_pylist())
            _warn_of_twins(store.node_names)
        classes = known.class_names if known else getattr(data, "class_names", None)
        data.class_names = list(classes or self.class_names or [])
        if is_typed:
            encodings = {kind: data[kind].get("feature_encoding") for kind in nodes}
            data.feature_encoding = {"types": encodings, "target": target}
        return data

    def _open_tables(self, lists: list[EdgeList]) -> dict[Source, Table]:
        options = self.options
        names = [array for edges in lists for array in (edges.names, edges.aliases) if array]
        expected = [*options.node_column, *options.label_column, *options.column_types]
        expected += self._saved_columns()
        is_ragged = bool(options.multi_label) and not options.label_column
        tables = {
            source: open_table(source, names, expected, is_ragged and source not in self.features)
            for source in dict.fromkeys(self.features + self.labels)
        }
        check_column_types([tables[source] for source in self.features], options)
        return tables

    def _saved_columns(self) -> list[str]:
        encodings = self.saved["types"].values() if "types" in self.saved else [self.saved]
        return [spec["name"] for saved in encodings if saved for spec in saved["columns"]]

    def _label_columns(self, tables: dict[Source, Table]) -> dict[Source, int | None]:
        columns = find_in_each([tables[s] for s in self.labels], self.options.label_column)
        pairs = zip(self.labels, columns, strict=True)
        found = {source: c for source, c in pairs if c is not None or self.has_label_files}
        self.labels = list(found)
        return found

    def _match(
        self, tables: dict[Source, Table], nodes: dict[str, Nodes]
    ) -> tuple[dict[Source, str], dict[Source, NodeRows]]:
        """The type of each table, and the node of each of its rows."""
        columns = dict(zip(tables, node_columns(list(tables.values()), self.options), strict=True))
        found = {s: table_type(s, table, nodes, columns[s]) for s, table in tables.items()}
        target = next(filter(None, map(found.get, self.labels)), self.saved.get("target"))
        kinds, rows = {}, {}
        # A network's own table comes last, since the others choose between its ids and its names.
        for source in sorted(tables, key=lambda s: (bool(s.network), s not in self.labels)):
            role = "labels" if source in self.labels else "features"
            if not (kind := found[source] or (source in self.labels and target)):
                raise ValueError(
                    f"{source.origin}: which of the node types {preview(list(nodes))} is it about? "
                    f"Say so with --{role} TYPE=FILE ({role}={{'TYPE': ...}} in Python)"
                )
            kinds[source], table, header = kind, tables[source], self.options.header
            if source.network:
                rows[source] = nodes[kind].match_own(table)
                if not rows[source].others:
                    raise ValueError(
                        f"{source.origin}: its nodes have no attributes to take {role} from; give "
                        f"a table of them with --{role} FILE ({role}= in Python)"
                    )
            else:
                rows[source] = nodes[kind].match(table, columns[source], header)
        return kinds, rows

    def _label_cells(
        self, rows: dict[Source, NodeRows], columns: dict[Source, int | None]
    ) -> list[LabelCells]:
        if not columns and self.model is None:
            columns = {s: rows[s].others[-1] for s in self.features if ends_with_class(rows[s])}
            for source in columns:
                warn(f"{source.origin}: took the last column for the class")
        multi_label = bool(self.options.multi_label)
        return [
            label_cells(rows[s], c, multi_label, s in self.features) for s, c in columns.items()
        ]

    def _target(self, kinds: dict[Source, str], labelled: list[Source]) -> str | None:
        targets = [self.saved.get("target"), *(kinds[source] for source in labelled)]
        found = list(dict.fromkeys(filter(None, targets)))
        if len(found) > 1:
            raise ValueError(
                f"there are labels for the node types {preview(found)}, but a model labels one "
                "type; give the labels of that one"
            )
        return found[0] if found else None

    def _set_labels(self, store: Any, known: KnownLabels, num_nodes: int) -> None:
        store.y = known.y(num_nodes, bool(self.options.multi_label))
        store.train_mask = store.y.view(num_nodes, -1)[:, 0] >= 0
        store.class_names = list(known.class_names)
        store.val_mask = store.test_mask = None

    def _set_features(
        self,
        store: Any,
        kind: str,
        parts: list[NodeRows],
        cells: list[LabelCells],
        known: KnownLabels | None,
        num_nodes: int,
    ) -> None:
        if not parts:
            return
        saved = self.saved["types"][kind] if "types" in self.saved else self.saved or None
        if self.model is None:
            store.x, saved, table = learned_features(parts, cells, known, self.options, num_nodes)
        elif saved is None and ("types" in self.saved or not _takes_features(self.model)):
            warn(f"{parts[0].table.origin} is not used, since the model has no such features")
            return
        else:
            store.x, table = encoded_features(parts, saved, num_nodes)
        store.feature_encoding = saved
        if saved and self.options.cells:
            store.feature_cells = FeatureCells(table, saved)


def share_sources(*roles: list[Source]) -> list[list[Source]]:
    """One ``Source`` for a table that plays several parts, so that it is read once."""
    seen: dict[Any, Source] = {}
    for source in (source for sources in roles[1:] for source in sources):
        first = seen.setdefault(source.identity, source)
        if source.types and first.types not in ((), source.types):
            raise ValueError(f"{source.origin} is given for two types of node; split it")
        first.types = first.types or source.types
    edges = [seen.get(s.identity, s) if not s.types and s.network else s for s in roles[0]]
    return [edges, *(list(dict.fromkeys(seen[s.identity] for s in role)) for role in roles[1:])]


def _takes_features(model: Any) -> bool:
    return bool(getattr(model, "in_channels", True))


def _settle_doubt(edges: EdgeList, tables: list[NodeRows]) -> None:
    """A first row that may be the header is an edge if a table lists one of its ends."""
    if edges.doubt is not None:
        pair = edges.names.take(edges.ends[:, 0])
        if not any(pc.any(pc.is_in(pair, rows.names.take(rows.nodes))).as_py() for rows in tables):
            raise edges.doubt


def _warn_of_twins(names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names if len(names) <= MAX_HANDWRITTEN_NODES else ():
        if (twin := seen.setdefault(twin_key(name, zeros=False), name)) != name:
            warn(f"the nodes {twin!r} and {name!r} are kept apart; if they are one, spell it alike")
            return
