import torch

from pyg_planetoid import contrast_loss


def test_equals_its_formula(device):
    z, c = torch.randn(2, 6, 4, device=device)
    same, weight = torch.rand(6, 6, device=device), torch.rand(6, device=device)
    odds = (torch.cosine_similarity(z[:, None], c[None], dim=2) / 0.3).exp()
    wrong = (odds * (1 - same)).fill_diagonal_(0).sum(dim=1)
    expected = -(weight * (odds.diag() / (odds.diag() + wrong)).log()).mean()
    found = contrast_loss(z, c, weight=weight, same_class=same, temperature=0.3)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(contrast_loss(z, c), contrast_loss(z, c, same_class=0 * same))


def test_zero_vectors_have_a_finite_gradient():
    z = torch.zeros(3, 4, requires_grad=True)
    contrast_loss(z, torch.randn(3, 4)).backward()
    assert z.grad.isfinite().all()
