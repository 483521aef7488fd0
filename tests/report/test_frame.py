import pandas as pd
import torch

from pyg_planetoid import build_model, fit, predict, predict_frame, read_graph

EDGES = pd.DataFrame({"source": list("abdef"), "target": list("bcefd")})


def fitted(data):
    model = build_model("relational", data)
    fit(model, data)
    return model


def test_names_classes_and_probabilities():
    data = read_graph(EDGES, labels=pd.Series({"a": "red", "f": "blue"}))
    frame = predict_frame(model := fitted(data), data)
    assert frame.index.tolist() == data.node_names
    assert torch.equal(torch.tensor(frame[["p_blue", "p_red"]].to_numpy()), predict(model, data))
    assert frame["label"].to_dict() == dict.fromkeys("abc", "red") | dict.fromkeys("def", "blue")
    assert sorted(frame.query("source == 'given'").index) == ["a", "f"]
    assert torch.equal(read_graph(EDGES, labels=frame).y, data.y)


def test_only_the_labelled_type_has_rows():
    logins = pd.DataFrame({"user": [1, 2, 3, 4], "device": [1, 1, 2, 2]})
    data = read_graph({("user", "device"): logins}, labels={"user": pd.Series({1: "x", 4: "y"})})
    assert predict_frame(fitted(data), data)["label"].to_dict() == dict(
        zip("1234", "xxyy", strict=True)
    )
