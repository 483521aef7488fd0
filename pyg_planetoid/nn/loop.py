"""The training loop of every network that the package trains by Adam."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.nn.stepper import Stepper, Trainee
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.run import Run

_MIN_ROUND = 5  # steps
_AVERAGES = 24  # how often the average is updated; it is mostly of the last third


def train(
    parts: Sequence[Trainee],
    draw: Callable[[int, float], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    run: Run,
    *,
    steps: int,
    rounds: int = 4,
    averaging: bool = True,
    replays: bool = True,
    description: str = "Training",
) -> None:
    """Trains ``parts``, and leaves them in eval mode with a moving average of their weights.

    Args:
        parts: What to train.
        draw: From a number of steps, and the share of training that is over, to the stacked
            batches of a round.
        loss: The loss of one batch.
        run: The checkpoint, which holds each round, and the ranks. Those train apart on batches
            of their own, and take the mean of their weights after each round.
        steps: About how many steps to take.
        rounds: In at most how many rounds.
        averaging: Whether to end with the average, and not the last weights.
        replays: Whether the loss never waits for a GPU.
        description: The title of the progress bar.
    """
    rounds = max(min(steps // _MIN_ROUND, rounds), 1)
    length = -(-steps // rounds)
    stepper = Stepper(parts, loss, run, replays)
    means = [large_empty(p.shape, p.dtype, p.device).copy_(p.detach()) for p in stepper.parameters]
    between = -(-length * rounds // _AVERAGES) if run.ranks.size == 1 else length
    state = [value for part in parts for value in part.module.state_dict().values()]

    for done in run.steps(rounds, description, [*state, *means, stepper]):
        with run.ranks.own_draws(run.device):
            batches = zip(*draw(length, done / rounds), strict=True)
            for part in parts:
                part.module.train()
            for step, batch in enumerate(batches, start=1):
                value = stepper(*batch)
                if (length - step) % between == 0:
                    stepper.merge()
                    rate = min(3 * between / (done * length + step), 1.0) if averaging else 1.0
                    with torch.no_grad():
                        torch._foreach_lerp_(means, stepper.parameters, rate)
            del batches, batch  # before the next are drawn
        run.history.iterations += length
        run.log(run.history.iterations, loss=run.ranks.sum(value / run.ranks.size))
    copy_into(stepper.parameters, means)
    for part in parts:
        part.module.eval().zero_grad()
    if not all(mean.sum().isfinite() for mean in means):
        raise ValueError("training diverged; lower 'lr', or look for NaN in the model's output")


def batches_of(count: int, batch_size: int, steps: int, device: torch.device) -> Tensor:
    """``[steps, B]`` numbers below ``count``: all in each step, or shuffled epochs of them."""
    if count <= batch_size:
        return torch.arange(count, device=device).expand(steps, -1)
    epochs = [torch.randperm(count, device=device) for _ in range(-(-steps * batch_size // count))]
    return torch.cat(epochs)[: steps * batch_size].view(steps, -1)
