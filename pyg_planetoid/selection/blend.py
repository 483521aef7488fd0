"""Stacking: one calibrated prediction from the logits of several models."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.selection.class_shares import class_shares, were_picked_by_class
from pyg_planetoid.selection.folds import Folds
from pyg_planetoid.selection.metrics import to_logits, to_probabilities

# Gaussian priors, as (mean, standard deviation). Few labels leave a blend near their means.
SCALE = 1.3, 0.7  # the sum of the weights, on logits of unit size
WEIGHT_DEVIATION = 0.3  # of a weight from its usual part of that sum
LEAN = 0.5, 0.4  # the part kept of each model's mean logit for a class
BASE_RATE = 0.5, 0.5  # the factor on the log share of a class among the labels
OFFSET_DEVIATION = 0.2  # of what is added to one class beyond those
#: With few labels, copies that agree on a share s of the nodes are right on about s ** AGREEMENT.
#: That tells as much as FEW held-out labels do, and quickly less beside more.
AGREEMENT, FEW = 1.8, 40
_MAX_CELLS = 300_000  # held-out labels times classes; more would change no weight
_TEMPER_CELLS = 10_000
_SILENT = 1e-4  # logits that vary less than this between nodes say nothing


class Blend(FittedModule):
    """A sum of logits with weights that are not negative, and an offset for each class.

    It minimises the log-loss on held-out labels, under priors that pull the weights toward their
    usual proportions. That also calibrates it. Each model's logits are first centred and scaled
    on unlabelled nodes, so a model that leans to one class hands on no more of that than helps.

    Attributes:
        weight: ``[models]``, the factors on the logits as they are given.
        bias: ``[copies, classes]``.
        shares: ``[models]``, each model's part in the result. They sum to 1.
    """

    weight: Tensor
    bias: Tensor
    shares: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("weight", "bias", "shares"):
            self.register_buffer(name, torch.empty(0))

    def fit(self, logits: Sequence[Tensor], usual: Sequence[float], folds: Folds) -> "Blend":
        """Learns from each model's ``logits`` of ``folds.rows``, and its ``usual`` weight."""
        stacked, count = torch.stack(list(logits), dim=-1), len(folds.held_out)
        if not folds.multi_label:
            stacked = stacked - stacked.mean(dim=2, keepdim=True)
        mean = stacked[count:].mean(dim=0)
        size = (stacked[count:] - mean).square().mean(dim=(0, 1, 2)).sqrt()
        if count:  # the unlabelled nodes may all be alike, such as those without links
            size = size.where(size > _SILENT, stacked.var(dim=0).mean(dim=(0, 1)).sqrt())
        speaks = size > _SILENT
        unit = speaks / size.clamp(min=_SILENT)
        prior = stacked.new_tensor(usual) * speaks
        base = to_logits(folds.targets.mean(dim=0), folds.multi_label, 0.5 / len(folds.train))
        base = base if folds.multi_label else base - base.mean()

        answers = folds.answers()
        used = answers.sum(dim=1).gt(-1 if folds.multi_label else 0).nonzero().view(-1)
        used = used[:: 1 + answers.numel() // _MAX_CELLS]
        leans = mean[folds.copy[used]] * unit
        arrays = folds.judged(stacked)[used] * unit - leans, leans, base, answers[used], prior
        with _openblas().limit(limits=1):
            found = _minimise(folds.multi_label, *(a.double().cpu().numpy() for a in arrays))
        weight, (lean, base_rate), offset = stacked.new_tensor(found).split(
            [len(usual), 2, len(base)]
        )
        self.shares = (weight := weight * speaks) / weight.sum().clamp(min=1e-12)
        self.weight = weight * unit
        self.bias = (lean - 1) * mean @ self.weight + base_rate * base + offset
        return self

    def adapt(self, logits: Sequence[Tensor], folds: Folds) -> None:
        """Calibrates for the unlabelled nodes: for their class shares, and how stable they are."""
        if folds.multi_label or not len(folds.held_out):
            return
        count, answers = len(folds.held_out), folds.answers()
        doubt = 1 / (1 + (count / FEW) ** 2)
        if folds.copies > 2:
            self._temper(self(logits)[count:], doubt)
        # Labels that were picked some other way, such as the hardest nodes, would mislead here.
        if were_picked_by_class(answers):
            probabilities = to_probabilities(self(logits), False)
            shares = class_shares(
                folds.judged(probabilities), answers, probabilities[count:].mean(1)
            )
            self.bias += (1 - doubt) * (shares.unlabelled / shares.held_out).log().to(self.bias)

    def keep(self, models: Sequence[bool]) -> None:
        """Forgets the other models, whose weight must be 0."""
        kept = torch.tensor(models, device=self.weight.device)
        self.weight, self.shares = self.weight[kept], self.shares[kept]

    def forward(self, logits: Sequence[Tensor]) -> Tensor:
        """Blends ``[n, copies, classes]`` logits, or those of the first copy alone."""
        total = self.bias[: logits[0].size(1)].expand_as(logits[0]).clone()
        for weight, part in zip(self.weight.tolist(), logits, strict=True):
            total.add_(part, alpha=weight)
        return total

    def _temper(self, unlabelled: Tensor, doubt: float) -> None:
        """Scales the result toward the confidence that the copies' agreement stands for."""
        first, *others = unlabelled.argmax(dim=2).T[1:]
        stable = (torch.stack(others) == first).float().mean() ** AGREEMENT
        factors = 2 ** torch.linspace(-1.5, 1.5, 25, device=unlabelled.device)
        sample = unlabelled[:: 1 + unlabelled[:, 0].numel() // _TEMPER_CELLS, 0]
        sure = to_probabilities(factors[:, None, None] * sample, False).amax(dim=2).mean(dim=1)
        wanted = sure[len(factors) // 2].lerp(stable, doubt)
        factor = factors[(sure - wanted).abs().argmin()]
        self.weight, self.bias = self.weight * factor, self.bias * factor


@cache
def _openblas() -> Any:
    """NumPy's and SciPy's threads. Once woken they spin, and halve the speed of torch's."""
    import scipy.optimize  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(internal_api="openblas")


def _minimise(
    multi_label: bool,
    centred: np.ndarray,
    leans: np.ndarray,
    base: np.ndarray,
    answers: np.ndarray,
    usual: np.ndarray,
) -> np.ndarray:
    """The most probable weights, lean, base rate and offsets, in one vector."""
    from scipy.optimize import minimize
    from scipy.special import expit

    count, classes, models = centred.shape
    usual = usual / max(usual.sum(), 1e-12)
    # Classes come first, since NumPy is slow along a short last axis.
    both = np.concatenate([centred, leans], axis=2).T.reshape(2 * models, classes * count).copy()
    answers = answers.T.copy()
    start = np.r_[SCALE[0] * usual, LEAN[0], BASE_RATE[0], np.zeros(classes)]
    precision = np.diag(
        np.r_[np.ones(models), LEAN[1], BASE_RATE[1], np.full(classes, OFFSET_DEVIATION)] ** -2.0
    )
    spread = np.eye(models) - usual[:, None]
    precision[:models, :models] = spread.T @ spread / WEIGHT_DEVIATION**2 + SCALE[1] ** -2

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weight, (lean, base_rate), offset = np.split(point, [models, models + 2])
        logits = (np.concatenate([weight, lean * weight]) @ both).reshape(classes, count)
        logits += (base_rate * base + offset)[:, None]
        if multi_label:
            loss, errors = np.logaddexp(0, logits).sum(), expit(logits) - answers
        else:
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            total = odds.sum(axis=0)
            loss, errors = np.log(total).sum(), odds / total - answers
        own, leant = (both @ errors.ravel()).reshape(2, models)
        by_class, pull = errors.sum(axis=1), precision @ (point - start)
        slope = np.concatenate([own + lean * leant, [weight @ leant, base @ by_class], by_class])
        return loss - np.vdot(logits, answers) + pull @ (point - start) / 2, slope + pull

    bounds = [(0, None)] * models + [(0, 1)] + [(None, None)] * (1 + classes)
    options = {"ftol": 1e-6, "maxiter": 60}
    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
