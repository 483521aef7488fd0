"""Tells a model's own graph, changed or grown, from another one, where nodes have no names."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from pyg_planetoid.data.features import check_features
from pyg_planetoid.data.hashes import hash_features, link_counts, linked_to, sketch_features
from pyg_planetoid.data.identity import Identity, if_readable
from pyg_planetoid.data.node_types import NodeType, check_width
from pyg_planetoid.data.task import Task

if TYPE_CHECKING:
    from pyg_planetoid.data.alignment import Alignment

# A share of nodes, or of the spread of their sketches, that is more than chance or rounding gives.
_SOME = 0.1


class Recognition:
    """The evidence on the nodes of the types ``by_order``, which were matched by position alone.

    Edges may have been added or removed, and features changed. But a node that has as many links
    as before, to other nodes, or that has another node's features, shows that nodes have moved.
    """

    def __init__(
        self, alignment: "Alignment", task: Task, identity: Identity, by_order: list[NodeType]
    ) -> None:
        self.alignment, self.task, self.identity = alignment, task, identity
        self.by_order, self.marks = by_order, identity.marks

    def check(self, model: str) -> None:
        if problem := self._problem():
            raise ValueError(
                f"this {model} holds a row for each node of the graph that it was fitted on, and "
                f"'data' is another graph, or has its nodes in another order: {problem}. Keep the "
                "old nodes first and in their order, or fit and predict with 'node_names', or fit "
                "again"
            )

    def _problem(self) -> str | None:
        links = None
        if "links" in self.marks:
            links = if_readable(lambda _: self.alignment.link_hashes, self.task)
        if links is None:
            return self._by_features_alone()
        old_links = self.alignment.stored("links")
        if torch.equal(linked_to(links), linked_to(old_links)):
            return self._by_features_in_the_same_graph()
        relinked = self._old(linked_to(links) != linked_to(old_links))
        if not relinked.any():
            return self._by_features_in_the_same_graph()
        if self._share_of_edges_kept() < 0.5:
            return "most of the model's edges are not in it"

        features = self._features()
        if features is not None and _have_moved(*features):
            return "nodes have the features that others had"
        replaced = relinked & (link_counts(links) == link_counts(old_links))
        for nodes in self.by_order:
            own = torch.zeros_like(relinked)
            own[nodes.start : nodes.stop] = relinked[nodes.start : nodes.stop]
            if (replaced & own).sum() > _SOME * own.sum() and not (
                nodes.has_features and self._are_told_by_features(own)
            ):
                return f"nodes of {nodes.title} are linked to other nodes than before"
        return None

    def _by_features_in_the_same_graph(self) -> str | None:
        if self._are_features_as_before() or (features := self._features()) is None:
            return None
        now, then = features
        if (now != then).sum() > _SOME * then.count_nonzero() and _have_moved(now, then):
            return "the rows of 'x' have moved, though the edges have not"
        return None

    def _are_features_as_before(self) -> bool:
        """By a sample of the rows, unless a model that follows changes will read them all."""
        if self.alignment.follows_changes and "features" in self.marks:
            now = if_readable(lambda _: self.alignment.feature_hashes, self.task)
            return now is None or torch.equal(now, self.alignment.stored("features"))
        if (sample := self._sample()) is None:
            return True
        nodes, x, rows = sample
        stored = self.alignment.stored("features")[nodes.start + rows]
        return torch.equal(hash_features(x, rows), stored)

    def _by_features_alone(self) -> str | None:
        if (features := self._features()) is None:
            grown = self.alignment.has_new and not self.alignment.is_batch
            return "it has more nodes, and nothing to know the old ones by" if grown else None
        now, then = features
        if _have_moved(now, then):
            return "nodes have the features that others had"
        if 2 * (now != then).sum() <= then.count_nonzero() or (sample := self._sample()) is None:
            return None
        nodes, x, rows = sample
        check_width(nodes, self.identity.schema)
        sketches = self.marks["sketches"]
        room = _SOME * (sketches - sketches.median()).abs().median() + 1e-9 * sketches.abs()
        if ((sketch_features(x, rows) - sketches).abs() <= room).float().mean() < 0.5:
            return "most nodes have other features, and there are no edges to know them by"
        return None

    def _are_told_by_features(self, nodes: Tensor) -> bool:
        """Whether most of the ``nodes`` still have features that none of the others has."""
        if self._features() is None:
            return False
        then = self.alignment.stored("features")[nodes]
        kept = then[~self.alignment.features_changed.cpu()[nodes]]
        return 2 * len(kept.unique()) > len(then)

    def _share_of_edges_kept(self) -> float:
        """Of those in the model's sample whose ends are both in this graph."""
        size, rows, edges = sum(self.identity.sizes), self.alignment.rows, self.task.edges
        wanted = self.marks["edges"].to(rows.device)
        wanted = wanted[:, torch.isin(wanted, rows).all(dim=0)]
        is_end = torch.isin(rows, wanted)
        at = is_end[edges.source] & is_end[edges.target]
        found = torch.stack([rows[edges.source[at]], rows[edges.target[at]]])
        pairs = (ends.amin(dim=0) * size + ends.amax(dim=0) for ends in (wanted, found))
        return float(torch.isin(*pairs).float().mean().nan_to_num(1.0))

    def _features(self) -> tuple[Tensor, Tensor] | None:
        """The hashes of the old nodes now and at the fit, if there were features both times."""
        if "features" not in self.marks:
            return None
        if (now := if_readable(lambda _: self.alignment.feature_hashes, self.task)) is None:
            return None
        old = self._old(torch.ones(len(now), dtype=torch.bool), with_features=True)
        return (now[old], self.alignment.stored("features")[old]) if old.any() else None

    def _sample(self) -> tuple[NodeType, Tensor, Tensor] | None:
        """The type whose rows the model has a sample of, its features, and those rows."""
        widths = self.identity.schema.widths
        first = next((name for name, width in widths.items() if width), None)
        nodes = next((nodes for nodes in self.by_order if nodes.name == first), None)
        if nodes is None or "rows" not in self.marks or not len(self.marks["rows"]):
            return None
        x = if_readable(lambda _: None if nodes.x is None else check_features(nodes.x), self.task)
        return None if x is None else (nodes, x, self.marks["rows"])

    def _old(self, mask: Tensor, *, with_features: bool = False) -> Tensor:
        """``mask`` without the nodes that are new, or are matched by name."""
        kept = torch.zeros_like(mask)
        for nodes in self.by_order:
            kept[nodes.start : nodes.stop] = nodes.has_features or not with_features
        return mask & kept & ~self.alignment.new.cpu()


def _have_moved(now: Tensor, then: Tensor) -> bool:
    """Whether the hashes that changed were only reordered, or mostly come from other nodes."""
    now, then = now[changed := now != then], then[changed]
    if len(now) and torch.equal(now.sort().values, then.sort().values):
        return True
    return 2 * len(now[torch.isin(now, then)].unique()) > len(now)
