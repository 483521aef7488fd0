"""Vectors by node name, as ``.npy``, CSV or word2vec text."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pyg_planetoid.io.cells import is_number, tidy
from pyg_planetoid.io.header import is_numbered
from pyg_planetoid.io.spreadsheet import write_csv, write_delimited
from pyg_planetoid.io.table import tell
from pyg_planetoid.runtime.paths import PathLike, existing_file, reading, replacing

FORMATS = {".npy": "npy", ".csv": "csv", ".txt": "word2vec", ".vec": "word2vec", ".w2v": "word2vec"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"the name of a file of vectors ends in {', '.join(FORMATS)}, not {path}")
    return FORMATS[path.suffix.lower()]


def vector_files(path: Path) -> list[Path]:
    """Beside ``NAME.npy``, ``NAME.names.json`` names its rows."""
    return [path, _names_file(path)] if format_of(path) == "npy" else [path]


def write_vectors(path: Path, names: list[str], vectors: np.ndarray) -> list[Path]:
    """Returns the files written."""
    kind, paths = format_of(path), vector_files(path)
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
    """Reads what :func:`write_vectors` wrote, and text without its first line, as GloVe has it."""
    path = existing_file("vectors", path)
    kind = format_of(path)
    with reading(path, f"a file of vectors in {kind} format"):
        if kind == "npy":
            names, vectors = json.loads(_names_file(path).read_bytes()), np.load(path)
        else:
            names, vectors = _read_text(path, is_csv=kind == "csv")
        if vectors.ndim != 2 or len(vectors) != len(names):
            raise ValueError(f"{len(names)} names go with an array of shape {vectors.shape}")
        example = f"{names[0]!r} starts with {vectors[0, 0]:g}"
    tell(str(path), f"{len(names):,} names, each with {vectors.shape[1]:,} numbers", example)
    return names, vectors


def as_word(name: str) -> str:
    """In word2vec text a space ends the name."""
    return re.sub(r"\s", "_", name)


def _read_text(path: Path, is_csv: bool) -> tuple[list[str], np.ndarray]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(file) if is_csv else (line.rstrip().split(" ") for line in file)
        first = next(rows)
        width = len(next(rows, first)) - 1
    has_sizes = not is_csv and len(first) == 2 and all(map(str.isdigit, first))
    is_header = is_csv and (
        not all(map(is_number, first[1:])) or (is_numbered(first[1:]) and first[0] in ("", "node"))
    )
    skip = int(has_sizes or is_header)
    types = {"f0": pa.string()} | {f"f{i + 1}": pa.float32() for i in range(width)}
    style = {"newlines_in_values": True} if is_csv else {"delimiter": " ", "quote_char": False}
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=skip, autogenerate_column_names=True, block_size=2**22),
        pyarrow.csv.ParseOptions(**style),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
    if has_sizes and int(first[0]) != len(table):
        raise ValueError(f"its first line promises {first[0]} vectors, but it has {len(table)}")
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
