import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric import typing
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

from pyg_planetoid import PlanetoidLoss, PlanetoidT
from tests.graphs import accuracy, planted

QUICK = {"steps": 10}


@pytest.fixture
def data():
    return planted(signal=0.15)


def train(model, loss, steps=60):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return model.eval()


def test_it_is_the_formula(data, teacher):
    criterion, out = PlanetoidLoss(data, 100, teacher=teacher).eval(), torch.randn(300, 3)
    mask = data.train_mask
    labels = F.cross_entropy(out[mask], data.y[mask])
    taught = F.cross_entropy(out[~mask], teacher.targets[~mask])
    for criterion.step, ramp in ((0, 0), (35, 0.5), (50, 1), (500, 1)):
        torch.testing.assert_close(criterion(out), labels + 2 * ramp * taught)
    order = torch.randperm(300)
    torch.testing.assert_close(criterion(out[order].log_softmax(1), order), criterion(out))
    plain = PlanetoidLoss(data, teacher_weight=0, context_weight=0)
    torch.testing.assert_close(plain(out), labels)


@pytest.mark.parametrize("rows", [300, 64])
def test_a_model_learns_what_the_graph_knows(data, teacher, device, rows):
    x, found = data.x.to(device), []
    for weight in (0, 2):
        model = PlanetoidT(300, 60, 3).to(device)
        criterion = PlanetoidLoss(data, 80, teacher=teacher, teacher_weight=weight)

        def loss(model=model, criterion=criterion):
            n_id = torch.randperm(300)[:rows]
            return criterion(model(x[n_id], n_id=n_id), n_id=n_id)

        found.append(accuracy(train(model, loss, 80)(x).cpu(), data))
    assert found[0] < 0.6 < 0.85 < found[1]


@pytest.mark.skipif(not typing.WITH_PYG_LIB, reason="NeighborLoader needs pyg-lib")
def test_with_neighbor_loader(data, teacher):
    model, criterion = GraphSAGE(60, 16, 2, 3), PlanetoidLoss(data, 60, teacher=teacher)
    loader = NeighborLoader(data, [5, 5], batch_size=100, shuffle=True)

    def loss():
        batch = next(iter(loader))
        return criterion(model(batch.x, batch.edge_index)[:100], batch.n_id[:100])

    assert accuracy(train(model, loss)(data.x, data.edge_index), data) > 0.85


@pytest.mark.parametrize("validates", [True, False])
def test_a_model_that_knows_better_is_left_alone(validates):
    data = planted(600, homophily=1 / 3, signal=0)
    data.train_mask = torch.arange(600) < 200
    data.val_mask = (torch.arange(600) >= 500) if validates else None
    criterion = PlanetoidLoss(data, 20, teacher=QUICK)
    right = (3.0 * F.one_hot(data.y)).requires_grad_()
    for _ in range(20):
        right.grad = None
        criterion(right).backward()
    assert criterion.trust < 0.01
    assert right.grad[200:].abs().sum() < 0.01 * right.grad[:200].abs().sum()
    assert right.grad[:200].any(dim=1).all()  # the labels that judged have joined the others


def test_no_other_label_is_read_and_one_number_is_drawn(data):
    other = data.clone()
    other.y = data.y.where(~data.test_mask, 7)
    other.train_mask = torch.stack([data.test_mask, data.train_mask], dim=1)
    out, z, losses = torch.randn(300, 3), torch.randn(300, 8), []
    state = torch.get_rng_state()
    for graph, split in ((data, 0), (other, 1)):
        criterion = PlanetoidLoss(graph, 2, split=split, teacher=QUICK, seed=1)
        losses.append([criterion(out, z=z).item() for _ in range(3)])
    assert losses[0] == losses[1]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("rows", [300, 150])
def test_hidden_vectors_learn_their_context(data, teacher, rows):
    table, criterion = torch.nn.Embedding(300, 8), PlanetoidLoss(data, teacher=teacher)

    def loss():
        n_id = torch.randperm(300)[:rows]
        return criterion(torch.zeros(rows, 3), n_id, table(n_id))

    table.weight.data *= 0.01
    z = F.normalize(train(table, loss).weight.detach())
    source, target = data.edge_index
    assert (z[source] * z[target]).sum(dim=1).mean() > 0.3 + (z @ z.T).mean()


def test_a_step_reads_no_value_back(data, teacher):
    """These are the operators that wait for a GPU. Only the check of a CPU ``n_id`` uses any."""
    waiting = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "equal", "is_nonzero"}

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            name = operator.overloadpacket.__name__
            assert name not in waiting
            assert name != "index" or all(i is None or i.dtype != torch.bool for i in args[1])
            return operator(*args, **kwargs or {})

    criterion, out = PlanetoidLoss(data, 5, teacher=teacher), torch.randn(300, 4).requires_grad_()
    criterion(out, z=out)
    with Watch():
        for n_id in (None, torch.arange(300)) * 3:
            criterion(out, n_id, out).backward()
    assert criterion.step == 7


def test_the_state_resumes_and_evaluation_is_no_step(data, teacher):
    first, second = (PlanetoidLoss(data, 10, teacher=teacher) for _ in range(2))
    out = torch.randn(300, 3)
    for _ in range(4):
        first(out)
    with torch.no_grad():
        first(out)
    second.load_state_dict(first.state_dict())
    assert second.step == 4
    assert torch.equal(first(out, z=out), second(out, z=out))


def test_wrong_calls_are_named(data, teacher):
    criterion, out = PlanetoidLoss(data, teacher=teacher), torch.randn(300, 3)
    for arguments, message in (
        ([out[data.train_mask]], "with no mask"),
        ([out[:5], torch.arange(9)], r"batch.n_id\[:batch.batch_size\]"),
        ([out[:1], torch.tensor([300])], "node id 300"),
        ([out[:, :2]], "3 classes"),
        ([out, None, out[:5]], "'z' must"),
        ([(out, out)], "got tuple"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            criterion(*arguments)
    data.train_mask = data.val_mask
    with pytest.raises(ValueError, match="another graph or split"):
        PlanetoidLoss(data, teacher=teacher)
