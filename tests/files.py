"""Users' files, for the tests of reading and of the command line."""

import csv
import os
from pathlib import Path

import pytest

PUBLISHED = Path(os.environ.get("PUBLISHED_ROOT", "data/as-published")).resolve()


def published(name):
    """The folder of a data set as its authors published it. Skips the test without it."""
    folder = PUBLISHED / name
    if not folder.exists():
        pytest.skip(f"{folder} is not there")
    return folder


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def edges_by_name(data):
    """``{(source, target): weight}``; no edge may stand twice."""
    weights = [1] * data.num_edges if data.edge_weight is None else data.edge_weight.tolist()
    pairs = [(data.node_names[a], data.node_names[b]) for a, b in data.edge_index.T.tolist()]
    assert len(set(pairs)) == len(pairs)
    return dict(zip(pairs, weights, strict=True))


def labels_by_name(data):
    assert data.train_mask.tolist() == (data.y >= 0).tolist()
    pairs = zip(data.node_names, data.y.tolist(), strict=True)
    return {name: data.class_names[c] for name, c in pairs if c >= 0}


def shared_folder(variable):
    """The folder that an environment variable names. Skips the test without it."""
    if not Path(folder := os.environ.get(variable, "-")).is_dir():
        pytest.skip(f"{variable} names no folder")
    return Path(folder).resolve()


def links(data):
    """The undirected edges as ``{"a-b": weight}``."""
    return {f"{a}-{b}": weight for (a, b), weight in edges_by_name(data).items() if a <= b}
