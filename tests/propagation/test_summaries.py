import pytest
import torch
from torch.nn import functional as F

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.propagation.summaries import Link, Summaries, is_symmetric

N = 12


@pytest.fixture(params=["out", "in", "both"])
def linked(request, device):
    """A weighted graph with repeats and self-loops, and its matrix."""
    source, target = torch.randint(N - 1, (2, 50), device=device)
    weight = torch.rand(50, device=device) + 0.5
    matrix = weight.new_zeros(N, N).index_put_((source, target), weight, True).fill_diagonal_(0)
    matrix = {"out": matrix, "in": matrix.T, "both": matrix.maximum(matrix.T)}[request.param]
    return Link.of(Edges(source, target, weight, N), request.param, unit=1.0), matrix


def test_features_are_the_means_and_extremes_of_the_dense_matrix(linked, device):
    (link, matrix), x = linked, torch.randn(N, 2, device=device)
    rows = torch.tensor([N - 1, 3, 0], device=device)
    there, back = F.normalize(matrix, p=1), F.normalize(matrix.T, p=1)
    among = x.expand(N, N, 2).masked_fill(matrix[..., None] == 0, torch.nan)
    lowest, highest = (
        (sign * (sign * among).nan_to_num(-99).amax(dim=1)) * (matrix.sum(1, True) > 0)
        for sign in (-1, 1)
    )
    degrees = there @ matrix.sum(0)[:, None].log1p(), matrix.sum(1, True).log1p()
    deviation = (there @ x.square() - (there @ x).square()).clamp(min=0).sqrt()
    expected = torch.cat([x, there @ x, there @ back @ x, *degrees, lowest, highest, deviation], 1)
    found = Summaries(x, [link]).features(rows)
    torch.testing.assert_close(found, expected[rows], atol=1e-3, rtol=0)


def test_labels_are_counted_without_a_nodes_own(linked, device):
    (link, matrix), rows = linked, torch.arange(N, device=device)
    summaries, prior = (
        Summaries(rows[:, None].float(), [link]),
        torch.full((3,), 1 / 3, device=device),
    )
    y = F.one_hot(rows[:8] % 3).float()
    found = summaries.label_counter(Labels(rows[:8], y), prior)(rows)
    two_hops = (matrix @ F.normalize(matrix.T, p=1)).fill_diagonal_(0)
    for paths, column in ((matrix, 3), (two_hops, 7)):
        torch.testing.assert_close(found[:, column].expm1(), paths[:, :8].sum(1), atol=1e-3, rtol=0)
    torch.testing.assert_close(
        found[:, :3], (matrix[:, :8] @ y + 0.5 / 3) / (found[:, 3:4].expm1() + 0.5)
    )
    for node in range(8):
        other = y.clone()
        other[node] = other[node].roll(1)
        assert summaries.label_counter(Labels(rows[:8], other), prior)(rows)[node].equal(
            found[node]
        )


def test_a_cycle_is_not_symmetric():
    source, target = torch.arange(5), torch.arange(5).roll(1)
    assert not is_symmetric(Edges(source, target, None, 5))
    assert is_symmetric(Edges(torch.cat([source, target]), torch.cat([target, source]), None, 5))
