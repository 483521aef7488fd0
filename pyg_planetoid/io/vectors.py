"""Vectors by node name, as ``.npy``, CSV or word2vec text."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pyg_planetoid.io.cells import tidy
from pyg_planetoid.io.spreadsheet import write_csv, write_delimited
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
    with replacing(*paths) as drafts:
        if kind == "npy":
            with drafts[0].open("wb") as file:
                np.save(file, vectors)
            drafts[1].write_text(json.dumps(names, ensure_ascii=False), encoding="utf-8")
        elif kind == "csv":
            header = ["node", *(f"z{i}" for i in range(vectors.shape[1]))]
            write_csv(drafts[0], header, [names, vectors])
        else:
            sizes = f"{len(names)} {vectors.shape[1]}"
            write_delimited(drafts[0], sizes, [_words(names), vectors], " ")
    return paths


def read_vectors(path: PathLike) -> tuple[list[str], np.ndarray]:
    """Reads what :func:`write_vectors` wrote."""
    path = existing_file("vectors", path)
    kind = format_of(path)
    with reading(path, f"a file of vectors in {kind} format"):
        if kind == "npy":
            names, vectors = json.loads(_names_file(path).read_bytes()), np.load(path)
        else:
            names, vectors = _read_text(path, is_csv=kind == "csv")
        if vectors.ndim != 2 or len(vectors) != len(names):
            raise ValueError(f"{len(names)} names go with an array of shape {vectors.shape}")
    return names, vectors


def as_word(name: str) -> str:
    """In word2vec text a space ends the name."""
    return re.sub(r"\s", "_", name)


def _read_text(path: Path, is_csv: bool) -> tuple[list[str], np.ndarray]:
    with path.open("rb") as file:
        header, first = file.readline(), file.readline()
    width = header.count(b",") if is_csv else first.rstrip().count(b" ")
    types = {"f0": pa.string()} | {f"f{i + 1}": pa.float32() for i in range(width)}
    style = {"newlines_in_values": True} if is_csv else {"delimiter": " ", "quote_char": False}
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=1, autogenerate_column_names=True, block_size=2**22),
        pyarrow.csv.ParseOptions(**style),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
    blocks = [np.stack(batch.columns[1:], axis=1) for batch in table.to_batches()]
    return tidy(table["f0"]).to_pylist(), np.concatenate(blocks)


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
