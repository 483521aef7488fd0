"""Methods, settings and curves in plain words."""

from typing import Any

METHODS = {
    "auto": "blends several kinds of model by how well each predicts held-out labels",
    "planetoid-t": "learns from the features, and from which nodes lie close in the graph",
    "planetoid-i": "learns with the help of the graph, and then labels from features alone",
    "planetoid-g": "learns from which nodes lie close in the graph, and reads no features",
    "feat": "is a linear model of the features, and ignores the graph",
    "manireg": "is a linear model of the features that prefers like answers for linked nodes",
    "semiemb": "is a neural network on the features that pulls linked nodes together",
    "tsvm": "is a linear model that keeps its boundaries clear of unlabelled nodes",
    "graph-emb": "is a linear model of vectors learnt from random walks",
    "graph-glove": "is a linear model of vectors learnt from distances in the graph",
    "relational": "spreads the known labels along the edges",
    "ica": "labels each node from its features and its neighbours' labels, round after round",
    "belief-prop": "learns which classes link with which, and passes beliefs along the edges",
    "diel": "spreads the known labels, and then trains on the surest nodes' features",
}
CURVES = {
    "loss": "Training loss (lower is better)",
    "val_score": "Score on validation labels (higher is better)",
}
_SETTINGS = {
    "weights": "What carried the result",
    "graph": "How the graph was used in the last step",
    "trust_in_edges": "Trust that linked nodes share a class, from 0 to 1",
    "alpha": "Share of a node's belief that comes from its neighbours",
    "l2": "Penalty on large weights",
    "weight_decay": "Penalty on large weights",
    "penalty_weight": "Weight of the unlabelled nodes in the loss",
    "summary_weight": "Weight of the neighbours' labels beside the features",
    "num_rounds": "Rounds of relabelling",
    "num_confident": "Predictions that were trained on as if known",
    "from_priors": "Learnt which classes link from its predictions too",
    "balance": "Kept the sizes of the classes in balance",
    "mix": "Part of label propagation in the first labels",
    "degree_power": "How much less the label of a well linked node counts, from 0 to 1",
    "strength": "Weight of the edges beside a node's own features",
    "step": "Training step that was kept",
    "iteration": "Training step that was kept",
}
_PARTS = {
    "planetoid": "Planetoid",
    "extra trees": "random trees on the neighbourhood",
    "boosted trees": "boosted trees on the neighbourhood",
    "perceptron": "a neural network on the neighbourhood",
    "linear": "a linear model of the neighbourhood",
    "gnn": "a graph neural network",
    "features": "the features alone",
    "embedding": "the embedding",
    "self-training": "training on its own predictions",
    "unsmoothed": "a node's own prediction",
    "smoothed near": "predictions nearby",
    "smoothed far": "predictions further off",
    "label propagation": "known labels nearby",
    "harmonic function": "known labels at any distance",
}


def settings_in_words(chosen: dict[str, Any]) -> list[tuple[str, str]]:
    """What a fit settled for itself, as pairs of what and how much."""
    own = {key: value for key, value in chosen.items() if key not in ("planetoid", "val_score")}
    pairs = [(_SETTINGS.get(key, _plain(key).capitalize()), _value(v)) for key, v in own.items()]
    inner = settings_in_words(chosen["planetoid"]) if "planetoid" in chosen else []
    return pairs + [(f"In Planetoid, {what[0].lower()}{what[1:]}", value) for what, value in inner]


def shares_in_words(shares: dict[str, float]) -> str:
    """The parts of a blend that matter, the largest first."""
    ranked = sorted(shares.items(), key=lambda part: -part[1])
    return ", ".join(f"{_PARTS.get(key, _plain(key))} {v:.0%}" for key, v in ranked if v >= 0.005)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        if (
            all(isinstance(v, float) for v in value.values())
            and abs(sum(value.values()) - 1) < 0.01
        ):
            return shares_in_words(value)
        return ", ".join(f"{_plain(key)} {_value(part)}" for key, part in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_value, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else "none" if value is None else str(value)


def _plain(key: str) -> str:
    return key.replace("_", " ")
