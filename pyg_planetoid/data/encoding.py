"""Brings features that were encoded from one table into the columns of another's encoding."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.features import as_features

_WAY_OUT = "read it with read_graph(..., model=model)"


def match_columns(x: Tensor, own: dict[str, Any] | None, wanted: dict[str, Any] | None) -> Tensor:
    """Returns ``x``, whose encoding is ``own``, as the encoding ``wanted`` would have given it.

    Columns, categories and words are matched by name, and those that are not wanted are dropped.
    """
    if not own or not wanted or own is wanted or own == wanted:
        return x
    x = as_features(x)
    place, factor, text = (part.to(x.device) for part in _plan(own["columns"], wanted["columns"]))
    if len(place) != x.size(1):
        raise ValueError(
            f"'x' has {x.size(1)} columns, but its 'feature_encoding' describes {len(place)}"
        )
    entries = x.to_sparse_coo().coalesce()
    kept = place[entries.indices()[1]] >= 0
    row, col = entries.indices()[:, kept]
    value = entries.values()[kept] * factor[col]

    # The words of one cell have unit length.
    is_word = text[col] >= 0
    cells, cell = (row * len(wanted["columns"]) + text[col])[is_word].unique(return_inverse=True)
    squares = value.new_zeros(len(cells)).index_add_(0, cell, value[is_word].square())
    value[is_word] /= squares.sqrt()[cell]

    shape = len(x), sum(len(_values(column)) for column in wanted["columns"])
    index = torch.stack([row, place[col]])
    matched = torch.sparse_coo_tensor(index, value, shape, check_invariants=False)
    is_small = x.layout == torch.strided and shape[1] <= 2 * x.size(1)
    return matched.to_dense() if is_small else matched.to_sparse_csr()


def _plan(own: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> tuple[Tensor, Tensor, Tensor]:
    """For each own feature: its new place or -1, its factor, and its column of text or -1."""
    starts = torch.tensor([0, *(len(_values(column)) for column in own)]).cumsum(0).tolist()
    by_name = {column["name"].casefold(): index for index, column in enumerate(own)}
    by_name |= {column["name"]: index for index, column in enumerate(own)}
    place, factor, text = [-1] * starts[-1], [1.0] * starts[-1], [-1] * starts[-1]
    first = 0
    for number, column in enumerate(wanted):
        name = column["name"]
        if (index := by_name.get(name, by_name.get(name.casefold()))) is None:
            raise ValueError(
                f"'data' lacks the feature column {name!r} that the model was fitted on; if its "
                f"table has that column, {_WAY_OUT}"
            )
        if own[index]["kind"] != column["kind"]:
            raise ValueError(
                f"the feature column {name!r} is a {own[index]['kind']} in 'data', but a "
                f"{column['kind']} in the model; {_WAY_OUT}"
            )
        if column.get("date") and not own[index].get("date"):
            raise ValueError(
                f"the feature column {name!r} holds plain numbers in 'data', but the model was "
                "fitted on dates; format it as dates"
            )
        known = {value: at for at, value in enumerate(_values(column))}
        for at, value in enumerate(_values(own[index])):
            if value in known:
                feature = starts[index] + at
                place[feature] = first + known[value]
                if "weights" in column:
                    factor[feature] = column["weights"][known[value]] / own[index]["weights"][at]
                    text[feature] = number
        first += len(_values(column))
    return torch.tensor(place), torch.tensor(factor, dtype=torch.float32), torch.tensor(text)


def _values(column: dict[str, Any]) -> list[Any]:
    return column.get("values", [None])
