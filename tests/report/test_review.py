import pytest
import torch

from pyg_planetoid.data.edges import read_edges
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.report.review import doubted, least_certain, second_opinion
from tests.graphs import planted


def test_the_least_certain_are_unlabelled_and_closest_to_a_tie():
    probabilities = torch.tensor([[0.5, 0.5], [0.9, 0.1], [0.45, 0.55], [0.3, 0.7]])
    known = Labels(torch.tensor([0]), torch.tensor([1]))
    assert least_certain(probabilities, known, 9).tolist() == [2, 3, 1]


@pytest.mark.parametrize("homophily", [0.95, 0.02])
def test_a_wrong_label_is_doubted_although_the_model_repeats_it(homophily):
    data = planted(num_classes=2, homophily=homophily)
    y = data.y.clone()
    y[7] = 1 - y[7]
    known = Labels(torch.arange(20), y[:20])
    opinion = second_opinion(torch.eye(2)[y], known, read_edges(data))
    assert doubted(opinion, known, 5).tolist() == [7]
