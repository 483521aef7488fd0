"""Calls a user's module on a whole graph, or on the neighbourhood of some nodes."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing

from pyg_planetoid.data.edges import graph_of
from pyg_planetoid.data.features import check_features, check_finite, take_rows
from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.loss import as_logits
from pyg_planetoid.sampler.neighbors import NeighborhoodSampler

_OF_EDGES = "edge_weight", "edge_attr", "edge_type"
_WIDTH = 64  # taken for the layers of a module that has none of PyG's
_SMALL = 2**27  # values
_FAN_OUTS = 10, 10, 5, 2  # and 1 for each further hop


def parameters_of(model: Any) -> list[str]:
    """The names of what ``forward`` takes. Refuses a module that cannot take a graph."""
    names, kinds = [], []
    if isinstance(model, Module) and type(model).forward is not Module.forward:
        forward = getattr(model, "_orig_mod", model).forward  # torch.compile hides the signature
        found = inspect.signature(forward).parameters
        names, kinds = list(found), [parameter.kind for parameter in found.values()]
    if len(names) < 2 and inspect.Parameter.VAR_POSITIONAL not in kinds:
        raise TypeError(
            "'model' must be one of this package's models, or a module with "
            f"forward(x, edge_index), got {type(model).__name__}"
        )
    return names


class Caller:
    """Gives ``forward`` the features, the edges, and what else it names and the graph has.

    Attributes:
        hops: How many times the module passes messages.
        size: About how many bytes the messages and rows of one pass over the whole graph take.
    """

    def __init__(
        self, model: Module, data: Data | HeteroData, task: Task, device: torch.device
    ) -> None:
        self._model, self._data, self._task, self._device = model, data, task, device
        self._names, self._densifies = parameters_of(model)[2:], False
        self._dtype = next((p.dtype for p in model.parameters()), torch.get_default_dtype())
        self.multi_label, self.hops, self.size = False, 2, 0
        if not task.is_typed:
            _ = task.edges
        for nodes in task.node_types:
            if (x := nodes.x) is not None:
                is_dense = getattr(x, "layout", None) == torch.strided
                check_finite(x if is_dense else check_features(x))

    def measure(self) -> Tensor | None:
        """Tries the module once, which also sizes its lazy layers. A small graph gets logits."""
        if self._task.is_typed:
            return self._try_typed()
        widths: list[int] = []

        def note(layer: Module, inputs: Any, message: Any) -> None:
            widths.append(message.shape[1:].numel() if isinstance(message, Tensor) else _WIDTH)

        with ExitStack() as hooks, uncached(self._model), _without_new_caches(self._model):
            for layer in self._model.modules():
                if isinstance(layer, MessagePassing):
                    hooks.enter_context(layer.register_message_forward_hook(note))
                    hooks.enter_context(layer.register_message_and_aggregate_forward_hook(note))
            out = self._try_layouts(widths)
        self.hops = len(widths) or self.hops
        per_row = sum(widths) or 2 * _WIDTH
        per_edge = per_row if self._data.edge_index is not None else 1
        self.size = 4 * (len(self._task.edges) * per_edge + self._task.num_nodes * per_row)
        if self._densifies:
            self.size += 4 * self._task.raw_x.shape.numel()
        return out if self._is_small else None

    @property
    def _is_small(self) -> bool:
        """Whether any likely module can take the whole graph."""
        width = self._task.raw_x.shape[1:].numel() if self._task.has_features else 0
        return (len(self._task.edges) + self._task.num_nodes) * (width + 8 * _WIDTH) <= _SMALL

    @property
    def fan_outs(self) -> list[int]:
        return [*_FAN_OUTS, *[1] * self.hops][: self.hops]

    def whole(self) -> Tensor:
        """The logits of all nodes of the labelled type."""
        arguments, options = self._whole_inputs
        out = self._model(*arguments, **options)
        if isinstance(out, dict) and self._task.is_typed:
            out = out[self._task.node_types[0].name]
        return self._checked(out, self._task.num_targets)

    def around(self, seeds: Tensor, fan_outs: Sequence[int]) -> Tensor:
        """The logits of ``seeds``, from a sample of their neighbourhoods."""
        found = self._sampler.sample(seeds, fan_outs)
        return self._part(found.n_id, found.edge_index, found.e_id)[: len(seeds)]

    def _part(self, n_id: Tensor, edge_index: Tensor, e_id: Tensor) -> Tensor:
        data, x, weight = self._data, self._data.x, self._task.edges.weight
        if x is not None:
            x = x[n_id] if x.layout == torch.strided else take_rows(self._task.x, n_id)
        options = {key: data[key][e_id] for key in _OF_EDGES if key in data}
        options |= {"batch": data.batch[n_id]} if "batch" in data else {}
        options |= {"n_id": data.n_id[n_id] if "n_id" in data else n_id}
        if data.edge_index is None:
            values = torch.ones_like(e_id, dtype=self._dtype) if weight is None else weight[e_id]
            size = len(n_id), len(n_id)
            matrix = torch.sparse_coo_tensor(
                edge_index.flip(0), values, size, check_invariants=False
            )
            edge_index = matrix.coalesce().to_sparse_csr()
        out = self._model(self._features(x), self._moved(edge_index), **self._named(options))
        return self._checked(out, len(n_id))

    @cached_property
    def _sampler(self) -> NeighborhoodSampler:
        return NeighborhoodSampler(self._task.edges)

    @cached_property
    def _whole_inputs(self) -> tuple[tuple[Any, Any], dict[str, Any]]:
        data = self._data
        if isinstance(data, HeteroData):
            x, edges = (data.collect(key, allow_empty=True) for key in ("x", "edge_index"))
            options = {
                key + suffix: found
                for key in _OF_EDGES
                for suffix in ("", "_dict")
                if (found := data.collect(key, allow_empty=True))
            }
            x = {key: self._features(value) for key, value in x.items()}
            edges = edges or data.collect("adj_t")
            return (x, self._moved(edges)), self._named(options)
        options = {key: data[key] for key in (*_OF_EDGES, "batch", "n_id") if key in data}
        options.setdefault("n_id", torch.arange(self._task.num_nodes))
        return (self._features(data.x), self._moved(graph_of(data)[0])), self._named(options)

    def _try_layouts(self, widths: list[int]) -> Tensor:
        """Many of PyG's layers take no sparse features, and those get dense ones."""
        if self._data.x is not None and self._data.x.layout != torch.strided:
            try:
                return self._try()
            except (RuntimeError, TypeError, ValueError):
                self._densifies = True
                widths.clear()
        return self._try()

    def _try(self) -> Tensor:
        """A large graph is shown without edges, but with the nodes, which may each have a row."""
        if self._is_small:
            vars(self).pop("_whole_inputs", None)
            out = self.whole()
        else:
            n_id = torch.arange(self._task.num_nodes, device=self._task.device)
            if self._densifies:
                n_id = n_id[: max(_SMALL // self._task.raw_x.size(1), 2)]
            out = self._part(n_id, n_id.new_empty(2, 0), n_id[:0])
        if out.requires_grad:
            out.sum().backward()
            self._model.zero_grad()
        return out.detach()

    def _try_typed(self) -> Tensor:
        self._densifies = True
        try:
            return self.whole().detach()
        except (AttributeError, KeyError, TypeError) as error:
            raise TypeError(
                "'data' is a HeteroData, so the model must take (x_dict, edge_index_dict), as one "
                f"from torch_geometric.nn.to_hetero does; it raised {error!r}"
            ) from error

    def _features(self, x: Tensor | None) -> Any:
        x = self._moved(x)
        return x.to_dense() if self._densifies and x is not None else x

    def _named(self, options: dict[str, Any]) -> dict[str, Any]:
        return self._moved({key: value for key, value in options.items() if key in self._names})

    def _moved(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._moved(part) for key, part in value.items()}
        if isinstance(value, Tensor) and value.is_floating_point():
            return value.to(self._device, self._dtype)
        return None if value is None else value.to(self._device)

    def _checked(self, out: Any, rows: int) -> Tensor:
        if len(out := as_logits(out, self.multi_label)) != rows:
            raise ValueError(f"the model must give a row for each of {rows} nodes, got {len(out)}")
        return out


@contextmanager
def _without_new_caches(model: Module) -> Iterator[None]:
    """Empties again what was ``None``, since a module may keep the first graph that it sees."""
    stores = [store for part in model.modules() for store in (vars(part), part._buffers)]
    empty = [[key for key, value in store.items() if value is None] for store in stores]
    try:
        yield
    finally:
        for store, keys in zip(stores, empty, strict=True):
            store.update(dict.fromkeys(key for key in keys if key in store))


@contextmanager
def uncached(model: Module) -> Iterator[None]:
    """Within this, a layer built with ``cached=True`` reads the graph that it is given."""
    kept = {
        layer: {k: v for k, v in vars(layer).items() if k == "cached" or k.startswith("_cached_")}
        for layer in model.modules()
        if isinstance(layer, MessagePassing) and getattr(layer, "cached", False)
    }
    for layer, values in kept.items():
        vars(layer).update(dict.fromkeys(values), cached=False)
    try:
        yield
    finally:
        for layer, values in kept.items():
            vars(layer).update(values)
