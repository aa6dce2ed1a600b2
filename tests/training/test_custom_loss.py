import torch

from roofdiff.training.loss import in_float32


def test_a_custom_loss_gets_float32_and_no_autocast():
    def loss(outputs, changed):
        assert not torch.is_autocast_enabled("cpu")
        return torch.nn.BCELoss()(outputs["change"].sigmoid(), changed)

    logits = torch.zeros(4, dtype=torch.bfloat16, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        in_float32(loss, {"change": logits}, torch.ones(4)).backward()
    assert logits.grad.tolist() == [-0.125] * 4
