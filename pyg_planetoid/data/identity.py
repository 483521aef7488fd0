"""What a model remembers of the graph that it was fitted on."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from pyg_planetoid.data.hashes import hash_features, hash_labels, sketch_features
from pyg_planetoid.data.schema import Schema
from pyg_planetoid.data.task import Task

#: The attributes that a model takes over from its graph.
NAMES = ("node_names", "class_names", "feature_encoding")
_WITNESS_EDGES, _WITNESS_ROWS = 256, 64


@dataclass(frozen=True, eq=False)
class Identity:
    """What tells a graph from others, besides its names. A fitted model holds it as ``identity``.

    Attributes:
        schema: The types and relations.
        sizes: The number of nodes of each type.
        is_whole: Whether the graph was no sample of a larger one.
        split: The column of the masks that the fit used.
        marks: For a model with a row for each node, tensors on the CPU. ``features``, ``links``
            and ``labels`` hold a hash for each node. ``edges`` is a sample of the edges, and
            ``sketches`` describes the features of the sample ``rows`` of the first type that has
            any. Those of a part that the graph lacked are left out.
    """

    schema: Schema
    sizes: list[int]
    is_whole: bool
    split: int
    marks: dict[str, Tensor]

    @classmethod
    def of(cls, task: Task, *, with_marks: bool) -> "Identity":
        marks: dict[str, Tensor] = {}
        for mark in (_mark_features, _mark_links, _mark_labels) if with_marks else ():
            marks |= if_readable(mark, task) or {}
        is_whole = not any(nodes.is_renumbered for nodes in task.node_types)
        return cls(
            task.schema, [len(nodes) for nodes in task.node_types], is_whole, task.split, marks
        )

    def to_json(self) -> dict[str, Any]:
        """All but the marks."""
        plain = {key: getattr(self, key) for key in ("sizes", "is_whole", "split")}
        return plain | {"schema": self.schema.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any], marks: dict[str, Tensor]) -> "Identity":
        schema = Schema.from_json(saved["schema"])
        return cls(schema, saved["sizes"], saved["is_whole"], saved["split"], marks)


def holds_nodes(model: Module) -> bool:
    """Whether ``model`` has a row for each node of one graph."""
    return bool(getattr(model, "num_nodes", None))


def split_of(model: Module | None, split: int | None) -> int:
    """``split``, or that of the fit. Another one would show this one's test labels."""
    return getattr(getattr(model, "identity", None), "split", 0) if split is None else split


def remember(model: Module, task: Task) -> None:
    """Gives ``model`` the names and the identity of the graph that it has just been fitted on."""
    vars(model).update(names_of(task), identity=Identity.of(task, with_marks=holds_nodes(model)))


def names_of(task: Task) -> dict[str, Any]:
    """Copies of the graph's ``NAMES``. Those of a typed graph's nodes and features are by type."""
    types = task.node_types
    names: Any = {nodes.name: nodes.names and list(nodes.names) for nodes in types}
    encoding: Any = {nodes.name: deepcopy(nodes.get("feature_encoding")) for nodes in types}
    if task.is_typed:
        names = names if any(names.values()) else None
        encoding = {"types": encoding, "target": types[0].name}
    else:
        names, encoding = names[types[0].name], encoding[types[0].name]
    class_names = None if task.class_names is None else list(task.class_names)
    return dict(zip(NAMES, (names, class_names, encoding), strict=True))


def feature_hashes(task: Task) -> Tensor | None:
    """``[N]``, with 0 for the nodes of a type without features; ``None`` if no type has any."""
    if not task.has_features:
        return None
    parts = [
        torch.zeros(len(nodes), dtype=torch.int32) if nodes.x is None else hash_features(nodes.x)
        for nodes in task.node_types
    ]
    return torch.cat(parts)


def if_readable(read: Callable[[Task], Any], task: Task) -> Any:
    """``None`` for a part that is bad. A method that needs that part refuses it by itself."""
    with suppress(TypeError, ValueError):
        return read(task)
    return None


def _mark_features(task: Task) -> dict[str, Tensor]:
    if (hashes := feature_hashes(task)) is None:
        return {}
    nodes, x = next((nodes, nodes.x) for nodes in task.node_types if nodes.x is not None)
    filled = hashes[nodes.start : nodes.stop].nonzero().view(-1)
    rows = filled[_spread_over(len(filled), _WITNESS_ROWS)]
    return {"features": hashes, "rows": rows, "sketches": sketch_features(x, rows)}


def _mark_links(task: Task) -> dict[str, Tensor]:
    if not task.has_edges:
        return {}
    at = _spread_over(len(edges := task.edges), _WITNESS_EDGES).to(edges.source.device)
    ends = torch.stack([edges.source[at], edges.target[at]]).long().cpu()
    return {"links": task.link_hashes(), "edges": ends[:, ends[0] != ends[1]]}


def _mark_labels(task: Task) -> dict[str, Tensor]:
    return {"labels": hash_labels(task.train, task.num_targets)} if task.has_labels else {}


def _spread_over(count: int, most: int) -> Tensor:
    size = min(count, most)
    return torch.arange(size) * count // max(size, 1)
