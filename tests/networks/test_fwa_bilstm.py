import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file

from roofdiff import RoofdiffError
from roofdiff.networks.fwa_bilstm import BiLSTMClassifier, Siamese
from roofdiff.networks.registry import build


def matrix(layer):
    return layer.weight[..., 0, 0].detach().numpy()


def lstm(module, sequence):
    """Eq. 10-15."""
    y = c = np.zeros(4)
    for x in sequence:
        i, f, o, g = np.split(matrix(module.gates) @ np.r_[x, y] + module.gates.bias.numpy(), 4)
        i, f, o = 1 / (1 + np.exp(-np.array([i, f, o])))
        c = f * c + i * np.tanh(g)
        yield (y := o * np.tanh(c))


@pytest.mark.parametrize(("attends", "both_ways"), [(True, True), (False, True), (True, False)])
def test_the_classifier_is_eq_8_to_16(float64, attends, both_ways):
    module, steps = BiLSTMClassifier(4, attends, both_ways), list(torch.randn(5, 1, 8, 2, 3))
    sequence = [step[0, :, 1, 2].numpy() for step in steps]
    h = np.array(list(lstm(module.onward, sequence)))
    if both_ways:
        h += np.array(list(lstm(module.back, sequence[::-1])))[::-1]
    alpha = np.ones(5)
    if attends:
        hidden, _, v = module.weighted.score
        alpha = np.exp(np.tanh(h @ matrix(hidden).T + hidden.bias.numpy()) @ matrix(v)[0])
    assert np.allclose(module(steps)[0, :, 1, 2], alpha / alpha.sum() @ h)


def test_the_siamese_classifier_is_a_distance():
    step = torch.tensor([1.0, 1, 4, 5]).view(1, 4, 1, 1)
    assert Siamese(2, attends=False)([step, step]).item() == pytest.approx(5)


def test_the_sequence_runs_from_shallow_to_deep_and_imagenet_weights_are_frozen():
    network = build("fwa-bilstm", False, {"alexnet": "scratch"})
    maps = [m for encoder in network.encoders for m in encoder(torch.rand(1, 3, 64, 64))]
    assert [maps[index].shape[-1] for index in network.order] == [32, 15, 16, 8, 8, 4, 4]
    alexnet, vgg = ({p.requires_grad for p in e.parameters()} for e in network.encoders)
    assert (alexnet, vgg) == ({True}, {False})


def test_alexnet_takes_a_file_and_never_falls_back_to_scratch(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", unreachable)
    with pytest.raises(RoofdiffError, match=r"no route.*'alexnet': 'scratch'"):
        build("fwa-bilstm", True, {"encoders": "alexnet"})
    weights = torchvision.models.alexnet().features.state_dict(prefix="features.")
    save_file(weights, path := tmp_path / "alexnet.safetensors")
    network = build("fwa-bilstm", True, {"encoders": "alexnet", "alexnet": str(path)})
    assert torch.equal(network.encoders[0].features[10].weight, weights["features.10.weight"])
