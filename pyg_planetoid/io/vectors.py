"""Vectors by node name, as ``.npy``, CSV or word2vec text."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from pyg_planetoid.io.cells import tidy
from pyg_planetoid.io.spreadsheet import as_text, write_csv
from pyg_planetoid.runtime.paths import PathLike, existing_file, reading, replacing

FORMATS = {".npy": "npy", ".csv": "csv", ".txt": "word2vec", ".vec": "word2vec", ".w2v": "word2vec"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"the name of a file of vectors ends in {', '.join(FORMATS)}, not {path}")
    return FORMATS[path.suffix.lower()]


def write_vectors(path: Path, names: list[str], vectors: np.ndarray) -> list[Path]:
    """Returns the files written: beside ``NAME.npy``, ``NAME.names.json`` names its rows."""
    kind = format_of(path)
    paths = [path, _names_file(path)] if kind == "npy" else [path]
    template = " ".join(["%.7g"] * vectors.shape[1])
    lines = (template % tuple(row.tolist()) for row in vectors)
    with replacing(*paths) as drafts:
        if kind == "npy":
            with drafts[0].open("wb") as file:
                np.save(file, vectors)
            drafts[1].write_text(json.dumps(names, ensure_ascii=False), encoding="utf-8")
        elif kind == "csv":
            rows = ([name, *line.split()] for name, line in zip(as_text(names), lines, strict=True))
            write_csv(drafts[0], ["node", *(f"z{i}" for i in range(vectors.shape[1]))], rows)
        else:
            with drafts[0].open("w", encoding="utf-8", newline="") as text:
                text.write(f"{len(names)} {vectors.shape[1]}\n")
                text.writelines(
                    f"{w} {line}\n" for w, line in zip(_words(names), lines, strict=True)
                )
    return paths


def read_vectors(path: PathLike) -> tuple[list[str], np.ndarray]:
    """Reads what :func:`write_vectors` wrote."""
    path = existing_file("vectors", path)
    kind = format_of(path)
    with reading(path, f"a file of vectors in {kind} format"):
        if kind == "npy":
            names, vectors = json.loads(_names_file(path).read_bytes()), np.load(path)
        else:
            with path.open(encoding="utf-8", newline="") as file:
                rows = csv.reader(file) if kind == "csv" else (s.rstrip().split(" ") for s in file)
                next(rows)
                names, parts = zip(
                    *((r[0], np.array(r[1:], np.float32)) for r in rows), strict=True
                )
            names, vectors = tidy(pa.array(names)).to_pylist(), np.stack(parts)
        if vectors.ndim != 2 or len(vectors) != len(names):
            raise ValueError(f"{len(names)} names go with an array of shape {vectors.shape}")
    return names, vectors


def as_word(name: str) -> str:
    """In word2vec text a space ends the name."""
    return re.sub(r"\s", "_", name)


def _words(names: list[str]) -> list[str]:
    words = list(map(as_word, names))
    for word, count in Counter(words).most_common(1):
        if count > 1:
            raise ValueError(
                f"word2vec text has '_' for a space, so {count} nodes would be called {word!r}; "
                "write .csv or .npy instead"
            )
    return words


def _names_file(path: Path) -> Path:
    return path.with_suffix(".names.json")
