"""Classifiers of single nodes, for the collective methods to build on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.nn.linear import DEFAULT_L2, Matrix, fit_linear, width_of
from pyg_planetoid.selection.linear import select_linear
from pyg_planetoid.selection.trials import log_likelihood


class LinearClassifier(FittedModule):
    """Logistic regression on a list of matrices that stand side by side."""

    weight: Tensor
    bias: Tensor
    multi_label: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", torch.empty(0))
        self.register_buffer("bias", torch.empty(0))
        self.register_buffer("multi_label", torch.tensor(False))

    @property
    def num_classes(self) -> int:
        """0 before :meth:`fit`."""
        return len(self.bias)

    def reset_parameters(self) -> None:
        self.weight, self.bias = self.weight.new_empty(0), self.bias.new_empty(0)

    def fit(self, blocks: list[Matrix], y: Tensor, num_classes: int, l2: float) -> None:
        labels = Labels(torch.arange(len(y), device=y.device), y)
        self.weight, self.bias = fit_linear(blocks, labels, num_classes, l2=l2)
        self.multi_label.fill_(labels.multi_label)

    def forward(self, blocks: list[Matrix]) -> Tensor:
        """The class probabilities of each row."""
        logits = self.bias
        weights = self.weight.split([width_of(block) for block in blocks])
        for block, weight in zip(blocks, weights, strict=True):
            logits = logits + block.matmul(weight)
        if self.multi_label:
            return logits.sigmoid()
        # Over a few classes, softmax on the CPU takes four times as long as its steps.
        odds = (logits - logits.amax(dim=1, keepdim=True)).exp_()
        return odds / odds.sum(dim=1, keepdim=True)


class EstimatorClassifier(Module):
    """A copy of a scikit-learn classifier, with the interface of :class:`LinearClassifier`."""

    def __init__(self, template: Any) -> None:
        from sklearn.base import is_classifier

        super().__init__()
        if (
            isinstance(template, type)
            or not hasattr(template, "fit")
            or not is_classifier(template)
        ):
            raise TypeError(f"'classifier' must be a scikit-learn classifier, got {template!r}")
        self.template = template
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.imputer: Any = None
        self.estimator: Any = None
        self.num_classes = 0

    def fit(self, blocks: list[Any], y: Tensor, num_classes: int, l2: float) -> None:
        """``l2`` is not used: the estimator has its own settings."""
        from sklearn.base import clone
        from sklearn.impute import SimpleImputer

        if y.dim() == 2:
            raise ValueError("'classifier' needs one class a node, but 'y' is multi-label")
        estimator = clone(self.template)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, 0))
        self.imputer = SimpleImputer(keep_empty_features=True)
        self.estimator = estimator.fit(self.imputer.fit_transform(_stack(blocks)), y.cpu().numpy())
        self.num_classes = num_classes

    def forward(self, blocks: list[Any]) -> Tensor:
        """The class probabilities of each row; 0 and 1 from an estimator that has none."""
        x, classes = self.imputer.transform(_stack(blocks)), self.estimator.classes_
        if hasattr(self.estimator, "predict_proba"):
            found = self.estimator.predict_proba(x)
        else:
            found = self.estimator.predict(x)[:, None] == classes
        probabilities = torch.zeros(len(found), self.num_classes)
        probabilities[:, torch.as_tensor(classes)] = torch.as_tensor(found).float()
        return probabilities.to(blocks[0].device)


@dataclass(frozen=True)
class HostRows:
    """Features from ``device`` as scikit-learn reads them: a NumPy array or SciPy's CSR."""

    matrix: Any
    device: torch.device

    @classmethod
    def of(cls, x: Tensor) -> "HostRows":
        from scipy.sparse import csr_matrix

        host = x.detach().cpu()
        if x.layout == torch.strided:
            return cls(host.numpy(), x.device)
        parts = host.values().numpy(), host.col_indices().numpy(), host.crow_indices().numpy()
        return cls(csr_matrix(parts, shape=x.shape), x.device)

    def __getitem__(self, rows: Tensor) -> "HostRows":
        return HostRows(self.matrix[rows.cpu().numpy()], self.device)


def choose_l2(blocks: list[Matrix], train: Labels, val: Labels | None, num_classes: int) -> float:
    """The penalty with which a linear classifier has the least log-loss on ``val``."""
    if val is None:
        return DEFAULT_L2
    return select_linear(blocks[0], train, val, num_classes, measure=log_likelihood)[2]


def says_nothing(probabilities: Tensor, labels: Labels) -> bool:
    """Whether most nodes are unlabelled and all get one answer, as from identity features."""
    if len(probabilities) <= 2 * len(labels):
        return False
    is_known = torch.zeros_like(probabilities[:, 0]).index_fill_(0, labels.index, 1)
    gaps = (probabilities - probabilities[is_known.argmin()]).index_fill_(0, labels.index, 0)
    return float(gaps.abs_().max()) < 1e-4


def _stack(blocks: list[Tensor | HostRows]) -> Any:
    """The blocks side by side, sparse if the first is."""
    from scipy import sparse

    parts = [(HostRows.of(x) if isinstance(x, Tensor) else x).matrix for x in blocks]
    return sparse.hstack(parts, format="csr") if sparse.issparse(parts[0]) else np.hstack(parts)
