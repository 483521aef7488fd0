"""The default recipe as a loss for someone else's training loop."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.data.numbers import check_count, check_positive, check_seed
from pyg_planetoid.data.several_graphs import Graphs, as_one_graph
from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.contrast import Contrast
from pyg_planetoid.gnn.teacher import Teacher
from pyg_planetoid.gnn.trust import Trust
from pyg_planetoid.runtime.ranks import forked_generators
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.metrics import cross_entropies
from pyg_planetoid.train.isolation import in_float32

TEACHER_WEIGHT = 2.0
WARM_UP, RAMP = 0.2, 0.3  # shares of training: on labels alone, then with a growing pull
_UPDATES = 25  # of the trust


class PlanetoidLoss(torch.nn.Module):
    r"""The label loss, and all that the default recipe learns from context, for any model.

    Use it in place of the cross-entropy. Its constructor fits a :class:`PlanetoidT` as a teacher,
    or a :class:`PlanetoidG` if the features are no matrix. Each call is then one step:

    .. math::
        \mathcal{L} = \mathcal{L}_\text{labels} + t \, (r \, \lambda_p \,
        \mathcal{L}_\text{pseudo-labels} + h \, \lambda_c \, \mathcal{L}_\text{contrast})

    The ramp :math:`r` rises from 0 to 1 between 20% and 50% of ``num_steps``. The trust :math:`t`
    falls from 1 toward 0 where the model predicts the validation labels better than the teacher.
    :math:`h` is near 0 on graphs where unlike nodes link. A call in eval mode or under
    ``torch.no_grad()`` counts as no step.

    It learns from the labels under ``train_mask``, validates on those under ``val_mask``, and reads
    no others. With no ``val_mask``, a quarter of the training labels validate, and join the rest
    after 20% of the steps. It moves to the device of ``out`` by itself.

    Args:
        data: The whole graph, also when you train in mini-batches. Of a ``HeteroData``, rows are
            the nodes of the type with ``y``. Several graphs count as one, in their order.
        num_steps: How often you will call it in training: epochs times batches.
        split: The column to use of masks with shape ``[N, S]``.
        teacher_weight: :math:`\lambda_p`.
        context_weight: :math:`\lambda_c`, which counts only in calls with ``z``. With both
            weights 0 there is no teacher, and this is the cross-entropy.
        teacher: Options of the default recipe for the teacher's fit, as a dict; or the
            ``teacher`` attribute of another loss on the same graph and split, which saves the fit.
        seed: Fixes the teacher and every draw. ``None`` takes one number from torch's global
            generator, which is otherwise left alone.

    Attributes:
        step: The number of steps so far. It is part of the ``state_dict``.
        teacher: The fitted teacher; ``None`` if both weights are 0 or all nodes have labels.

    Example:
        >>> import torch
        >>> from torch_geometric.datasets import KarateClub
        >>> from torch_geometric.nn import GCN
        >>> from pyg_planetoid import PlanetoidLoss
        >>> data = KarateClub()[0]
        >>> model = GCN(data.num_features, 16, 2, 4)
        >>> optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
        >>> criterion = PlanetoidLoss(data, num_steps=20)
        >>> for step in range(20):
        ...     optimizer.zero_grad()
        ...     criterion(model(data.x, data.edge_index)).backward()
        ...     optimizer.step()
        >>> criterion.step
        20
    """

    classes: Tensor
    targets: Tensor
    is_labelled: Tensor
    is_hidden: Tensor

    @torch.inference_mode(False)
    @torch.enable_grad()
    def __init__(
        self,
        data: Graphs | Task,
        num_steps: int = 200,
        *,
        split: int = 0,
        teacher_weight: float = TEACHER_WEIGHT,
        context_weight: float = 0.5,
        teacher: Teacher | dict[str, Any] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        task = data if isinstance(data, Task) else Task(as_one_graph(data), split)
        self.num_steps, self.step = check_count("num_steps", num_steps), 0
        self.teacher_weight = check_positive("teacher_weight", teacher_weight, or_zero=True)
        self.context_weight = check_positive("context_weight", context_weight, or_zero=True)
        self._seed, train = check_seed(seed), task.train
        self._multi_label, self._num_classes = train.multi_label, train.num_classes

        self.teacher = None
        if teacher_weight or context_weight:
            with forked_generators(task.device), in_float32(self, task.device):
                run = Run(seed=self._seed, progress=None, device=task.device)
                self.teacher = teacher_for(task, run, teacher)
        self._edges = None if self.teacher is None else task.edges
        self._contrast: Contrast | None = None
        self._trust = None if self.teacher is None else Trust(self.teacher)

        known = train.one_hot(self._num_classes).float()
        classes = (known.any(dim=0) | train.multi_label).nonzero().view(-1)
        targets = known.new_zeros(task.num_targets, len(classes))
        is_labelled = known.new_zeros(task.num_targets).index_fill_(0, train.index, 1)
        is_hidden = torch.zeros_like(is_labelled)
        if self.teacher is not None:
            targets.copy_(self.teacher.targets)
            is_hidden.index_fill_(0, self.teacher.judges.index, 1).mul_(is_labelled)
        targets[train.index] = known[:, classes]
        self._hides_labels = bool(is_hidden.any())
        self.register_buffer("classes", classes)
        self.register_buffer("targets", targets)
        self.register_buffer("is_labelled", is_labelled)
        self.register_buffer("is_hidden", is_hidden)

    @property
    def trust(self) -> float:
        """:math:`t`, as it stands. Reading it waits for the device."""
        return 0.0 if self._trust is None else float(self._trust.value)

    def forward(self, out: Tensor, n_id: Tensor | None = None, z: Tensor | None = None) -> Tensor:
        """Returns the loss of one step.

        Args:
            out: ``[B, C]`` logits or log-probabilities. For two classes, ``[B]`` or ``[B, 1]``
                logits of class 1 will do.
            n_id: ``[B]``, which nodes the rows are; by default all, in order.
            z: ``[B, D]`` hidden vectors of the same nodes, which then learn to pick out their
                sampled context.
        """
        out = as_logits(out, self._multi_label)
        n_id = self._check(out, n_id, z)
        if out.device != self.targets.device:
            self.to(out.device)
        with torch.autocast(out.device.type, enabled=False):
            return self._loss(out.float(), n_id, z)

    def _loss(self, out: Tensor, n_id: Tensor | None, z: Tensor | None) -> Tensor:
        def rows(values: Tensor) -> Tensor:
            return (values if n_id is None else values.index_select(0, n_id)).float()

        done, seed = self.step / self.num_steps, (self._seed + self.step) % 2**63
        targets, labelled = rows(self.targets), rows(self.is_labelled)
        if targets.size(1) < out.size(1):
            targets = torch.zeros_like(out).index_copy_(1, self.classes, targets)
        shown = labelled - rows(self.is_hidden) if self._is_hiding(done) else labelled
        weights = shown / shown.sum().clamp(min=1)
        if self.training and torch.is_grad_enabled():
            self._advance(out.detach(), n_id)
        if self._trust is not None and done > WARM_UP:
            pull = self.teacher_weight * min((done - WARM_UP) / RAMP, 1) * self._trust.value
            weights = weights + (1 - labelled) * (pull / (len(out) - labelled.sum()).clamp(min=1))
        loss = cross_entropies(out, targets, self._multi_label) @ weights
        return loss if z is None else loss + self._context_loss(z, n_id, seed)

    def _is_hiding(self, done: float) -> bool:
        return self._hides_labels and done <= WARM_UP and self.step + 1 < self.num_steps

    def _advance(self, out: Tensor, n_id: Tensor | None) -> None:
        """Counts a step, and judges the model for as long as it has not learnt the judges."""
        before, after = self.step / self.num_steps, (self.step + 1) / self.num_steps
        if self._trust is not None and (self._is_hiding(before) or not self._hides_labels):
            self._trust.see(out if out.size(1) == len(self.classes) else out[:, self.classes], n_id)
            is_due = int(before * _UPDATES) < int(after * _UPDATES)
            if after > WARM_UP and (is_due or before <= WARM_UP):
                self._trust.update()
        self.step += 1

    def _context_loss(self, z: Tensor, n_id: Tensor | None, seed: int) -> Tensor | float:
        if self.teacher is None or self._trust is None or self._edges is None or not len(z):
            return 0.0
        if not (weight := self.context_weight * self.teacher.trust_in_edges):
            return 0.0
        if self._contrast is None:
            self._contrast = Contrast(self._edges, z.device)
        return weight * self._trust.value * self._contrast(z, n_id, seed)

    def _check(self, out: Tensor, n_id: Tensor | None, z: Tensor | None) -> Tensor | None:
        count, classes = len(self.targets), self._num_classes
        if out.size(1) < classes or (self._multi_label and out.size(1) != classes):
            raise ValueError(f"'y' has {classes} classes, but the model gives {out.size(1)} logits")
        if z is not None and (z.dim() != 2 or len(z) != len(out)):
            raise ValueError(f"'z' must have shape [{len(out)}, D], got {list(z.shape)}")
        if n_id is None:
            if len(out) != count:
                raise ValueError(
                    f"the model gives {len(out)} rows, but the graph has {count} nodes; pass the "
                    "logits of all nodes, with no mask, or say which they are with 'n_id'"
                )
            return None
        if not isinstance(n_id, Tensor) or n_id.is_cpu:  # elsewhere a check would wait
            check_node_ids("n_id", n_id, count)
        if n_id.shape != (len(out),):
            raise ValueError(
                f"'n_id' has shape {list(n_id.shape)}, but 'out' has {len(out)} rows; "
                "with out[:batch.batch_size], pass batch.n_id[:batch.batch_size]"
            )
        return n_id.to(out.device, torch.long, non_blocking=out.is_cuda)

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.step, self._seed % 2**63])

    def set_extra_state(self, state: Tensor) -> None:
        self.step, self._seed = state.tolist()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_steps={self.num_steps})"


def teacher_for(task: Task, run: Run, teacher: Teacher | dict[str, Any] | None) -> Teacher | None:
    """The given teacher, or a new one; ``None`` if no node is left for it to label."""
    if isinstance(teacher, Teacher):
        return teacher.check(task)
    if not isinstance(teacher, dict | None):
        raise TypeError(
            "'teacher' must be a dict of the recipe's options, or the 'teacher' of another "
            f"PlanetoidLoss, got {type(teacher).__name__}"
        )
    return None if len(task.train) == task.num_targets else Teacher.fit(task, run, teacher)


def as_logits(out: Any, multi_label: bool) -> Tensor:
    """A model's output with a column for each class."""
    if not isinstance(out, Tensor) or out.dim() not in (1, 2) or not out.is_floating_point():
        found = f"{out.dtype} {list(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
        raise TypeError(f"the model's output must be logits of shape [nodes, classes], got {found}")
    out = out[:, None] if out.dim() == 1 else out
    return F.pad(out, (1, 0)) if out.size(1) == 1 and not multi_label else out
