"""The ``neighbors`` command."""

import difflib
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.imports import import_quickly
from pyg_planetoid.io.table import preview
from pyg_planetoid.io.vectors import as_word, read_vectors


def neighbors(
    console: Console, *, nodes: tuple[str, ...], k: int, vectors: Path | None, **source: Any
) -> dict[str, Any]:
    if vectors is None:
        # A file of vectors needs no torch, whose import would take most of the time.
        names, learnt = import_quickly("pyg_planetoid.cli.vectors").named_vectors(console, **source)
        z = learnt.float().cpu().numpy()
    elif source["model"] or source["edges"] or source["dataset"]:
        raise ValueError("give --vectors, or a model, or a graph, but only one of them")
    else:
        names, z = read_vectors(vectors)
    rows, lengths = _find(nodes, names), np.sqrt(np.einsum("ij,ij->i", z, z, dtype=np.float64))
    if not np.isfinite(lengths).all():
        name = names[np.isfinite(lengths).argmin()]
        raise ValueError(f"the vector of {name!r} holds NaN or infinite values")
    unit = z / np.where(lengths > 0, lengths, 1).astype(np.float32)[:, None]
    found: dict[str, list[dict[str, Any]]] = {}
    table = [["node", "neighbor", "similarity"]]
    for node, row in zip(nodes, rows, strict=True):
        cosines = (unit @ unit[row]).clip(-1, 1)
        order = np.argsort(-cosines, kind="stable")
        pairs = [(names[other], float(cosines[other])) for other in order[order != row][:k]]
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
