"""Trains an iterative classifier, and chooses its settings on the way."""

from copy import deepcopy
from math import inf
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from pyg_planetoid.collective.node_classifier import choose_l2
from pyg_planetoid.collective.pseudo_labels import MAX_DRIFT, drift, mixed
from pyg_planetoid.data.labels import Labels, check_scores
from pyg_planetoid.propagation.neighbor_summary import Neighborhoods
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.selection.trials import judged_classes, tempered_log_loss, trials_of

if TYPE_CHECKING:
    from pyg_planetoid.collective.iterative_classifier import IterativeClassifier

#: The parts that label propagation may have in the first labels. The first serves with no trials.
MIXES = (0.5, 0.0, 0.1, 0.25, 0.75, 0.9)
#: The sizes of a summary beside features of length 1: with validation labels, and without.
WEIGHTS, FALLING_WEIGHTS = (0.5, 0.25, 1.0), (0.5, 0.25, 0.125)


@torch.no_grad()
def search(
    model: "IterativeClassifier",
    inputs: list[Any],
    graphs: Neighborhoods,
    labels: Labels,
    val: Labels | None = None,
    run: Run | None = None,
) -> Tensor:
    """Leaves ``model`` with the best settings, and returns their probabilities for all nodes.

    The weight of the summaries and the round go by the validation log-loss. Without it, they are
    the first weight and the last round in which no class takes over.
    """
    size, is_linear = model.num_classes(labels), model.classifier is None
    check_scores(graphs.edges.num_nodes, size, labels.y.device, copies=3)
    chosen: dict[str, Any] = {}
    l2 = model.l2
    if l2 is None:
        l2 = choose_l2(inputs, labels, val if is_linear and inputs else None, size)
    chooses_mix = model.mix is None and bool(inputs)
    mix = _best_mix(model, inputs, graphs, labels, val, l2) if chooses_mix else model.mix or 0.0
    if is_linear:
        settings = [(mix, weight) for weight in (FALLING_WEIGHTS if val is None else WEIGHTS)]
    else:  # the user's classifier weighs the summaries by itself
        settings = [(mix, 1.0), (mix / 2, 1.0), (0.0, 1.0)][: None if chooses_mix and mix else 1]

    best, step = inf, 0
    for at in range(len(settings)) if run is None else run.steps(len(settings), "Training"):
        (mix, weight), worst = settings[at], 0.0
        model.chosen_mix.fill_(mix)
        rounds = model.learn(inputs, graphs, labels, l2, weight)
        for done, (start, found) in enumerate(rounds, start=1):
            if done == 1:
                first = start
            if val is None:
                worst = max(worst, moved := drift(found, first, labels))
                loss = moved if moved > MAX_DRIFT else -done
            else:
                loss = tempered_log_loss(found[val.index], val.y)
                if run is not None:
                    run.log(
                        step := step + 1, val_loss=loss, val_score=score(found[val.index], val.y)
                    )
            if loss < best:
                best, result, best_mix = loss, found, mix
                kept = deepcopy((model.local, model.joint, model.converged, model.iterations))
                chosen["num_rounds"] = done
                if is_linear:
                    chosen.update(l2=l2, summary_weight=weight)
        if val is None and worst <= MAX_DRIFT:
            break
    model.local, model.joint, model.converged, model.iterations = kept
    model.chosen_mix.fill_(best_mix)
    if run is not None:
        run.history.chosen.update(chosen | ({"mix": best_mix} if chooses_mix else {}))
    return result


def _best_mix(
    model: "IterativeClassifier",
    inputs: list[Any],
    graphs: Neighborhoods,
    labels: Labels,
    val: Labels | None,
    l2: float,
) -> float:
    """A weak local classifier leans to one class, and iterating would give that class all nodes."""
    size, parts = model.num_classes(labels), []
    for known, held_out in (trials := trials_of(labels, val)):
        model.local.fit([x[known.index] for x in inputs], known.y, size, l2)
        local = model.local([x[held_out.index] for x in inputs])
        parts.append((local, model.propagated(graphs, known, size)[held_out.index]))
    if not trials:
        return MIXES[0]
    local, spread = (torch.cat(part) for part in zip(*parts, strict=True))
    y = judged_classes(trials)
    return min(MIXES, key=lambda mix: tempered_log_loss(mixed(local, spread, mix, labels), y))
