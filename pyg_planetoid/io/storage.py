"""Lets PyG take a part of a graph that has a list of names, or sparse features.

Its loaders select rows from dense tensors only, and raise on anything else that has one for each
node. So the storage keeps those to itself, and offers ``node_row``, which counts the nodes. When
PyG has selected from that, the storage selects the same names and sparse rows.
"""

import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data.storage import GlobalStorage, NodeStorage

from pyg_planetoid.data.features import take_rows

_ROWS = "node_row"


class NamedNodeStorage(NodeStorage):
    """That of a node type in a ``HeteroData``."""

    def __setitem__(self, key: str, value: Any) -> None:
        if key == _ROWS and isinstance(value, Tensor):
            counted = torch.arange(len(value), device=value.device)
            for own in self._own():
                if len(self[own]) != len(value) or not torch.equal(value.long(), counted):
                    self._mapping[own] = _select(self[own], value.long())
            value = counted
        elif key == "node_names" and value is not None and len(value) != len(self.get(_ROWS, ())):
            self._mapping[_ROWS] = torch.arange(len(value))
        super().__setitem__(key, value)

    def __deepcopy__(self, memo: Any) -> Any:
        """torch cannot deep-copy a CSR matrix."""
        out = copy.copy(self)
        for key, value in self.items():
            out._mapping[key] = value.clone() if _is_csr(value) else copy.deepcopy(value, memo)
        return out

    def is_node_attr(self, key: str) -> bool:
        is_own = key == "class_names" or key in self._own()
        return key == _ROWS or (not is_own and super().is_node_attr(key))

    def is_edge_attr(self, key: str) -> bool:
        is_own = key in ("class_names", _ROWS, *self._own())
        return not is_own and super().is_edge_attr(key)

    def node_attrs(self) -> list[str]:
        own = self._own()
        return [key for key in self if key in own or (key != _ROWS and self.is_node_attr(key))]

    def _own(self) -> list[str]:
        if _ROWS not in self._mapping:
            return []
        names = ["node_names"] * isinstance(self._mapping.get("node_names"), list)
        return names + ["x"] * _is_csr(self._mapping.get("x"))


class NamedGlobalStorage(NamedNodeStorage, GlobalStorage):
    """That of a ``Data``."""


torch.serialization.add_safe_globals([NamedGlobalStorage, NamedNodeStorage])


def name_nodes(store: NodeStorage, names: list[str]) -> None:
    kind = NamedGlobalStorage if isinstance(store, GlobalStorage) else NamedNodeStorage
    object.__setattr__(store, "__class__", kind)
    store.num_nodes, store.node_names = len(names), names


def _is_csr(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.sparse_csr


def _select(value: Any, rows: Tensor) -> Any:
    if isinstance(value, list):
        return [value[row] for row in rows.tolist()]
    return take_rows(value, rows.to(value.device))
