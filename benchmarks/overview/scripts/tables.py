"""Edges read and predictions written with pandas."""

from pathlib import Path

import numpy as np
import pandas as pd


def read_edges(path: Path | str, more_names: tuple[pd.Series, ...] = ()) -> tuple[np.ndarray, list]:
    return number_edges(pd.read_csv(path), more_names)


def number_edges(table: pd.DataFrame, more_names: tuple = ()) -> tuple[np.ndarray, list]:
    """Each linked pair once in each direction, sorted; and the names of the nodes."""
    numbers, names = pd.concat([*more_names, table["source"], table["target"]]).factorize()
    source, target = numbers[-2 * len(table) :].reshape(2, -1)
    keys = np.concatenate([source << 32 | target, target << 32 | source])
    keys.sort()
    keys = keys[np.r_[True, keys[1:] != keys[:-1]]]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF]), names.tolist()


def write_predictions(nodes: list, classes: np.ndarray, probabilities: np.ndarray) -> None:
    columns = {
        "label": classes[probabilities.argmax(1)],
        "confidence": probabilities.max(1).round(4),
    }
    Path("out").mkdir(exist_ok=True)
    pd.DataFrame({"node": nodes, **columns}).to_csv("out/predictions.csv", index=False)
