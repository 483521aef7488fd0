"""The ``neighbors`` command."""

import difflib
import unicodedata
from pathlib import Path
from typing import Any

import torch

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.devices import open_device
from pyg_planetoid.embeddings.nearest import nearest_neighbors
from pyg_planetoid.io.table import preview
from pyg_planetoid.io.vectors import as_word, read_vectors


def neighbors(
    console: Console, *, nodes: tuple[str, ...], k: int, vectors: Path | None, **source: Any
) -> dict[str, Any]:
    if vectors is None:
        from pyg_planetoid.cli.vectors import named_vectors  # a file needs none of its imports

        names, z = named_vectors(console, **source)
    elif source["model"] or source["edges"] or source["dataset"]:
        raise ValueError("give --vectors, or a model, or a graph, but only one of them")
    else:
        names, array = read_vectors(vectors)
        z = torch.from_numpy(array)
    rows = torch.tensor(_find(nodes, names))
    similarities, indices = nearest_neighbors(z.to(open_device(source["device"])), rows, k)
    found: dict[str, list[dict[str, Any]]] = {}
    table = [["node", "neighbor", "similarity"]]
    for node, values, others in zip(nodes, similarities.tolist(), indices.tolist(), strict=True):
        pairs = [(names[other], value) for other, value in zip(others, values, strict=True)]
        found[node] = [{"node": name, "similarity": value} for name, value in pairs]
        table += [[node, name, f"{value:.3f}"] for name, value in pairs]
    console.table(table)
    return {"neighbors": found}


def _find(nodes: tuple[str, ...], names: list[str]) -> list[int]:
    places = {unicodedata.normalize("NFC", name): row for row, name in enumerate(names)}
    rows = []
    for node in (unicodedata.normalize("NFC", node) for node in nodes):
        if (row := places.get(node, places.get(as_word(node)))) is None:
            close = difflib.get_close_matches(node, names[:100_000]) or names[:3]
            raise ValueError(f"there is no node {node!r}; there are names like {preview(close)}")
        rows.append(row)
    return rows
