"""What one run found."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from pyg_planetoid.labelling.doubts import Doubts, judge
from pyg_planetoid.labelling.likeness import Likeness
from pyg_planetoid.labelling.view import View
from pyg_planetoid.report.answers import decisions_of, with_known
from pyg_planetoid.runtime.run import History
from pyg_planetoid.selection.estimate import Estimate, HeldOut, estimate
from pyg_planetoid.selection.scores import Scores, score_predictions


@dataclass(frozen=True)
class Result:
    """A finished run.

    Attributes:
        view: The graph, whose known labels the final model was given.
        probabilities: What that model says of all nodes, ``[N, C]``, on the CPU.
        held_out: ``None`` if no label could be spared.
        is_test: Whether those are the graph's own test labels, which are scored as they stand.
        notes: What the reader should know about the files and the estimate.
    """

    view: View
    method: str
    probabilities: Tensor
    history: History
    held_out: HeldOut | None = None
    is_test: bool = False
    notes: list[str] = field(default_factory=list)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.view)

    @cached_property
    def class_names(self) -> list[str]:
        return self.view.class_names(self.probabilities.size(1))

    @cached_property
    def estimate(self) -> Estimate | None:
        """What the held-out labels say about the unlabelled nodes."""
        if self.held_out is None or self.is_test:
            return None
        return estimate(self.held_out, self.probabilities[~self.view.is_known])

    @cached_property
    def scores(self) -> Scores | None:
        """With the estimate's weights, so that all figures agree with it."""
        if self.held_out is None:
            return None
        said, y = self.held_out.probabilities, self.held_out.labels.y
        if self.estimate is None:
            return score_predictions(said, y)
        scores = score_predictions(said, y, weights=self.estimate.weights)
        return replace(scores, interval=self.estimate.interval)

    @cached_property
    def answers(self) -> Tensor:
        return with_known(self.view, self.probabilities)

    @cached_property
    def decisions(self) -> Tensor:
        return decisions_of(self.view, self.answers)

    @cached_property
    def doubts(self) -> Doubts:
        unseen = self.history.held_out or self.held_out
        return judge(self.view, self.likeness, self.probabilities, unseen)
