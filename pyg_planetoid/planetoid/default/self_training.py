"""The third stage of the default recipe: a linear classifier that also learns pseudo-labels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.nn.classifiers import Classifiers
from pyg_planetoid.nn.loop import batches_of, train
from pyg_planetoid.nn.stepper import Trainee
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.selection.metrics import cross_entropies, to_probabilities

STEPS, ROUND, _MOST_ROUNDS = 100, 20, 5  # pseudo-labels are renewed after a round of steps
EPOCHS = 6  # how often a large graph's nodes are sampled
_MOST_BATCHES = 16  # in a step, unless a layer trains by rows: few weights need no more
RATE = 2.0  # times the learning rate of the other stages
ROW_RATE = 3.0  # and again for a layer that trains by rows, most of which it meets a few times
# The weight decay on the features as they are, as a factor. Where there are more of them each is
# rarer, and would be drowned by the same decay. With very many, that of the dense inputs rises.
WORD_DECAY, _USUAL_WIDTH, _VERY_WIDE = 0.2, 2000, 2**15
HOP_DECAY = 0.8  # of a node's share in its walk's mean, with each step from the start
OWN = 0.4  # the weight of a labelled node's own prediction, beside its walk's
SHARPEN = 2.0
RAMP = 0.6  # the share of training over which the weight of pseudo-labels grows from 0


def pseudo_labels(logits: Tensor, multi_label: bool) -> Tensor:
    """Sharpened probabilities, in which each class keeps its share of the nodes.

    Plain sharpening favours the commonest class, and round by round would leave no other.
    """
    probabilities = to_probabilities(logits, multi_label)
    if multi_label:
        return probabilities
    shares, sharp = probabilities.mean(dim=0), probabilities.pow_(SHARPEN).clamp_(min=1e-20)
    for _ in range(3):
        sharp /= sharp.sum(dim=-1, keepdim=True)
        sharp *= shares / sharp.mean(dim=0)
    return sharp.div_(sharp.sum(dim=-1, keepdim=True))


def self_train(
    student: Classifiers,
    teach: Callable[[Tensor], Tensor],
    walker: RandomWalker,
    informed: Tensor,
    trust: float,
    useful: float,
    weight: float,
    effort: float,
    settings: Settings,
    run: Run,
) -> None:
    """Trains on labels, on walks from them, and on pseudo-labels that are renewed in each round.

    Args:
        student: What to train.
        teach: Gives the best logits so far of some nodes, for all copies.
        walker: The graph.
        informed: ``[N]``, 0 for a node of which the student can know nothing.
        trust: From 0 to 1, how far a walk from a label stays in its class.
        useful: From 0 to 1, how much to expect of the inputs after the first.
        weight: That of the pseudo-labels.
        effort: A factor on the epochs, for a student with many rare columns.
        settings: The options.
        run: The run.
    """
    folds, targets, device = student.folds, student.folds.targets, informed.device
    steps = settings.schedule(len(informed), STEPS)[0]
    size = -(-settings.batch_size // run.ranks.size)
    hops = (HOP_DECAY * trust) ** torch.arange(settings.label_walk_length, device=device)
    pool = informed.nonzero().view(-1)

    needed = EPOCHS * len(pool) / (2 * settings.batch_size * steps)
    by_rows = any(layer.sparse_grad for layer in student.first)
    needed = effort * needed if by_rows else min(needed, _MOST_BATCHES)
    batches = settings.batches or max(round(needed), 1)

    def draw(length: int, done: float) -> list[Tensor]:
        rows = batches_of(len(folds.train), size, length, device)
        starts = folds.train.index[rows].view(-1)
        walks = walker.walk(starts, len(hops) - 1, check=False).unflatten(0, (length, -1))
        logits = teach(pool) if done and weight else None
        picks = torch.randint(len(pool), (length, 2 * size * batches), device=device)
        taught = targets.new_zeros(1, 1, 1, 1).expand(*picks.shape, folds.copies, targets.size(1))
        if logits is not None:
            logits = pseudo_labels(logits, folds.multi_label)
            taught = F.embedding(picks, logits.flatten(1)).view_as(taught)
        return [
            torch.cat([walks.flatten(1), pool.take(picks)], dim=1),
            F.normalize(informed[walks] * hops, p=1, dim=2),
            targets[rows],
            folds.visible[rows] / rows.size(1),
            taught,
            hops.new_full((length,), weight * min(done / RAMP, 1) / picks.size(1)),
        ]

    def loss(
        nodes: Tensor, shares: Tensor, wanted: Tensor, seen: Tensor, taught: Tensor, pull: Tensor
    ) -> Tensor:
        walked, others = student(nodes).split([shares.numel(), len(taught)])
        walked = walked.unflatten(0, shares.shape)
        logits = torch.cat([(walked * shares[..., None, None]).sum(dim=1), walked[:, 0], others])
        wanted = wanted[:, None].expand(-1, folds.copies, -1)
        errors = cross_entropies(logits, torch.cat([wanted, wanted, taught]), folds.multi_label)
        weights = torch.cat([seen, OWN * seen, pull.expand(len(taught), folds.copies)])
        return (errors * weights).sum()

    decay, lr = settings.weight_decay / student.label_strength, settings.lr * RATE
    parts: list[Trainee] = []
    width = max(layer.in_channels for layer in student.first)
    words, dense = WORD_DECAY * min(_USUAL_WIDTH / width, 1) ** 2, max(width / _VERY_WIDE, 1) ** 2
    for layer, x in zip(student.to(run.device).first, student.inputs, strict=True):
        factor = dense if isinstance(x, Tensor) else words
        rate = lr * (ROW_RATE if layer.sparse_grad else 1)
        parts.append(Trainee(layer, rate, decay * factor / (useful if parts else 1)))
    # Where a large part of the nodes has a label, pseudo-labels have little to add in more rounds.
    rounds = max(min(steps // ROUND, len(pool) // (3 * len(folds.train)), _MOST_ROUNDS), 3)
    options = {"averaging": settings.averaging, "replays": student.replays}
    train(
        parts, draw, loss, run, steps=steps, rounds=rounds, description="Self-training", **options
    )
    student.eval()
