"""From a user's own files and frames to a PyG graph."""

from typing import Any

from torch_geometric.data import Data

from pyg_planetoid.io.graph_reader import GraphReader, share_sources
from pyg_planetoid.io.nodes.node_rows import Nodes
from pyg_planetoid.io.nodes.node_tables import encoded_features, node_columns, open_table
from pyg_planetoid.io.options import Columns, Options, as_names
from pyg_planetoid.io.sources import list_sources
from pyg_planetoid.io.storage import name_nodes


def read_graph(
    edges: Any,
    *,
    labels: Any = None,
    features: Any = None,
    directed: bool = False,
    source_column: Columns = None,
    target_column: Columns = None,
    weight_column: Columns = None,
    relation_column: Columns = None,
    node_column: Columns = None,
    label_column: Columns = None,
    multi_label: bool | None = None,
    unknown_labels: Columns = None,
    weighted: bool = True,
    column_types: dict[str, str] | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    model: Any = None,
    cells: bool = False,
) -> Any:
    """Reads a graph whose nodes have names of their own.

    A table is the path of a file, a pandas or Polars frame, or an Arrow table. ``edges``,
    ``labels`` and ``features`` each take one, a list of them, or a dict of them by type. A column
    goes by its name, or by its number from 1 where there is no header; with a list of names, each
    table takes the first that it has. The logger ``pyg_planetoid.io`` says how each table was read.

    Args:
        edges: A table with a row for each edge, a file in a graph format, a NetworkX graph or a
            SciPy sparse matrix. The keys of a dict are ``(source type, relation, target type)``,
            or the two types alone.
        labels: A table of node names and classes, or a pandas ``Series`` of classes by name.
        features: A table of node names and numbers, dates, categories, text or vectors. It may
            be ``labels``. The keys of a dict are node types.
        directed: Whether edges stay as listed. Otherwise each linked pair stands once in each
            direction.
        source_column: The column of the nodes at which edges start.
        target_column: The column of the nodes at which edges end.
        weight_column: The column of weights, where it is not called weight.
        relation_column: A column whose values each make a type of edge.
        node_column: The column of names in ``labels`` and ``features``; or 0 if their rows stand
            in the order of the nodes' numbers.
        label_column: The column of classes. Without ``labels``, it is one of ``features``.
        multi_label: Whether a node may have several classes, in several rows or as ``a;b``.
            ``False`` also says that ``a;b`` is the name of one class.
        unknown_labels: The labels that, like an empty cell, mean unknown. By default these are
            marks like ``?``, ``n/a``, ``unknown`` and -1.
        weighted: ``False`` ignores the edges' weights.
        column_types: For feature columns by name, ``"number"``, ``"category"``, ``"text"`` or
            ``"ignore"``; for 03/04/2024, ``"day-first"`` or ``"month-first"``; for 1,234,
            ``"decimal-point"`` or ``"decimal-comma"``. The others are told from their cells.
        header: Whether the first row is a header, in the files whose content leaves that open.
        encoding: The encoding of text files.
        model: A loaded model, whose feature encoding and class names are then used, so that it
            can label this graph.
        cells: Whether to keep the feature columns as they were written, in ``feature_cells``. It
            has their ``titles``, and ``take(nodes)`` gives a list of cells for each.

    Returns:
        A ``Data`` with ``node_names`` and ``class_names``; with labels, ``y`` (-1 for unknown)
        and a ``train_mask`` of the known ones; with features, ``x`` and its ``feature_encoding``.
        With several types of node or edge, a ``HeteroData`` whose node types have these.

    Raises:
        ValueError: If a table has a mistake, or can be read as two different graphs. The message
            names the place, and the option that settles it.

    Example:
        >>> import pandas as pd
        >>> from pyg_planetoid import read_graph
        >>> edges = pd.DataFrame({"source": ["Ann", "Bob"], "target": ["Bob", "Cy"]})
        >>> data = read_graph(edges, labels=pd.Series({"Ann": "red", "Cy": "blue"}))
        >>> data.node_names, data.class_names, data.y.tolist()
        (['Ann', 'Bob', 'Cy'], ['blue', 'red'], [1, -1, 0])
    """
    if multi_label is None and model is not None:
        multi_label = bool(getattr(model, "multi_label", False))
    options = Options(
        directed=directed,
        weighted=weighted,
        cells=cells,
        header=header,
        multi_label=multi_label,
        source_column=as_names(source_column),
        target_column=as_names(target_column),
        weight_column=as_names(weight_column),
        relation_column=as_names(relation_column),
        node_column=as_names(node_column),
        label_column=as_names(label_column),
        unknown_labels=None if unknown_labels is None else as_names(unknown_labels),
        column_types={str(name): kind for name, kind in (column_types or {}).items()},
    )
    given = {"edges": edges, "labels": labels, "features": features}
    sources = share_sources(*(list_sources(role, given[role], encoding) for role in given))
    return GraphReader(sources[0], sources[1], sources[2], options, model).read()


def read_features(
    features: Any,
    model: Any,
    *,
    node_column: Columns = None,
    header: bool | None = None,
    encoding: str = "utf-8",
) -> Data:
    """Reads new nodes, without edges, for a model that labels them from their features.

    Columns are matched by name with those that the model was trained on, and others are ignored.
    For a model that was not trained from a table, they are numbers in the order of its ``x``.

    Args:
        features: A table as for :func:`read_graph`, or a list of them.
        model: A loaded model, or the graph that it was trained on.
        node_column: The column of names.
        header: Whether the first row is a header, in a file whose content leaves that open.
        encoding: The encoding of text files.

    Returns:
        A ``Data`` with ``x``, ``node_names`` and the model's ``feature_encoding``.

    Example:
        >>> import pandas as pd
        >>> from pyg_planetoid import read_features, read_graph
        >>> edges = pd.DataFrame({"source": ["Ann"], "target": ["Bob"]})
        >>> people = pd.DataFrame({"age": [31, 52], "town": ["Oslo", "Rome"]}, ["Ann", "Bob"])
        >>> graph = read_graph(edges, features=people)
        >>> read_features(pd.DataFrame({"town": ["Rome"], "age": [40]}, ["Cy"]), graph).x
        tensor([[40.,  0.,  1.]])
    """
    nodes, saved = Nodes(), getattr(model, "feature_encoding", None)
    if saved and "types" in saved:
        raise ValueError("the model was trained on several types of node; give it their edges too")
    options = Options(node_column=as_names(node_column))
    expected = [column["name"] for column in saved["columns"]] if saved else []
    expected += [name.rpartition("[")[0] for name in expected if name.endswith("[0]")]
    sources = list_sources("features", features, encoding)
    if not sources:
        raise ValueError("'features' names no file and no table")
    tables = [open_table(source, [], [*options.node_column, *expected]) for source in sources]
    columns = node_columns(tables, options)
    parts = [nodes.match(t, c, header, expected) for t, c in zip(tables, columns, strict=True)]
    data = Data(x=encoded_features(parts, saved, len(nodes))[0], feature_encoding=saved)
    name_nodes(data.stores[0], nodes.names.to_pylist())
    return data
