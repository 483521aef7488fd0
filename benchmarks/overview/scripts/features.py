"""``predict``: a saved logistic regression from scikit-learn."""

import pickle
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.overview.scripts.tables import write_predictions


def train(folder: Path) -> None:
    table, labels = (pd.read_csv(folder / f"{name}.csv") for name in ("features", "labels"))
    known = table.set_index("node").loc[labels["node"]]
    model = LogisticRegression().fit(known, labels["label"])
    (folder / "model.pickle").write_bytes(pickle.dumps(model))


if __name__ == "__main__":
    model, table = pickle.loads(Path("model.pickle").read_bytes()), pd.read_csv("features.csv")
    write_predictions(table.pop("node"), model.classes_, model.predict_proba(table))
