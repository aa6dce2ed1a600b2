import pytest
import torch

from roofdiff import RoofdiffError
from roofdiff.networks.registry import NETWORKS, build


@pytest.mark.parametrize("name", NETWORKS)
def test_logits_have_the_input_size_and_every_weight_learns(name):
    network = build(name, pretrained=False)
    logits = network(*torch.rand(2, 3, 3, 67, 90))
    assert logits.shape in [(3, 1, 67, 90), (3, 2, 67, 90)]
    logits.square().mean().backward()
    assert all(p.grad is not None for p in network.parameters() if p.requires_grad)


def test_roofnet_exchanges_its_outputs_with_the_dates():
    network, (before, after) = (
        build("roofnet", pretrained=False).eval(),
        torch.rand(2, 2, 3, 64, 64),
    )
    forward = network(before, after)
    assert not torch.allclose(forward, forward.flip(1))
    assert torch.allclose(network(after, before), forward.flip(1), atol=1e-5)


def test_an_unknown_network_lists_the_known_ones():
    with pytest.raises(RoofdiffError, match="roofnet"):
        build("unet", pretrained=False)
