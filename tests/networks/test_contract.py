"""What every network in the registry must do."""

from contextlib import ExitStack, nullcontext

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from roofdiff import RoofdiffError
from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.description import GRAPH_OUTPUTS, Description
from roofdiff.networks.contract import logits_of, named
from roofdiff.networks.eatder import _pooling
from roofdiff.networks.registry import NETWORKS, build, cost
from roofdiff.reproduction.tables import METHODS
from roofdiff.training.export.deployed import Deployed
from roofdiff.training.export.graphs import as_onnx
from roofdiff.training.export.weights import load_weights, save_weights
from roofdiff.training.hardware import Hardware

VARIANTS = [(name, {}) for name in NETWORKS]
VARIANTS += [(m["network"], m["options"]) for m in METHODS.values() if "options" in m]
VARIANTS += [
    ("dfanet", {"tokens": "pixels", "gate_kernel": 1}),
    ("fwa-bilstm", {"alexnet": "scratch"}),
]


def built(name, options=None):
    torch.manual_seed(0)
    return build(name, False, options)


@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
def test_logits_have_the_input_size_and_every_weight_learns(name, options):
    network = built(name, options)
    outputs = logits_of(network, *torch.rand(2, 2, 3, 45, 70))
    assert outputs["change"].shape in [(2, 1, 45, 70), (2, 2, 45, 70)]
    sum(logits.square().mean() for logits in outputs.values()).backward()
    assert all(p.grad is not None for p in network.parameters() if p.requires_grad)


def gradients(module, inputs, as_in_training):
    """The gradient of each weight, for a fixed random gradient of the outputs."""
    layout = torch.channels_last if as_in_training else torch.contiguous_format
    module.to(memory_format=layout).zero_grad()
    inputs = [one[:1].to(memory_format=layout) if one.ndim == 4 else one for one in inputs]
    with Hardware("cpu").autocast() if as_in_training else nullcontext():
        outputs = named(module(*inputs), module).values()
    noise = torch.manual_seed(0)
    sum((one * torch.randn(one.shape, generator=noise)).sum() for one in outputs).backward()
    return {key: p.grad for key, p in module.named_parameters() if p.grad is not None}


def largest_error(module, inputs):
    exact, trained = (gradients(module, inputs, as_in_training) for as_in_training in (False, True))
    typical = torch.stack([one.norm() for one in exact.values()]).mean() + 1e-12
    return torch.stack(
        [(trained[k] - one).norm() / (one.norm() + typical) for k, one in exact.items()]
    ).max()


@pytest.mark.parametrize(
    ("name", "options"), [*VARIANTS, ("roofnet", {"reads_layer": True})], ids=str
)
def test_gradients_in_the_precision_and_layout_of_training_match_float32(name, options):
    """Where the processor lacks bfloat16, training uses float32, and only the layout differs.

    The images have the size of training crops, as some kernels fail only on larger maps.
    """
    network, layers = built(name, options), {}
    inputs = [
        *torch.rand(2, 2, 3, 128, 128),
        *[torch.rand(2, 1, 128, 128)] * ("reads_layer" in options),
    ]
    with ExitStack() as hooks, torch.no_grad():
        for one in network.modules():
            one.momentum = 1  # so that one pass sets the statistics of batch normalisation
            if (
                isinstance(one, torch.nn.Conv2d | torch.nn.ConvTranspose2d)
                and one.weight.requires_grad
            ):
                hooks.enter_context(
                    one.register_forward_pre_hook(
                        lambda conv, given: layers.update({repr(conv): (conv, given)})
                    )
                )
        network(*inputs)
    # An untrained network amplifies rounding, so only single convolutions get a tight limit.
    assert largest_error(network.eval(), inputs) < 10
    for convolution, given in layers.values():
        assert largest_error(convolution, given) < 0.1, convolution


# The ablations between DFANet and its Base have no layer that DFANet lacks.
@pytest.mark.parametrize("name", [name for name in NETWORKS if not name.startswith("dfanet-m")])
def test_it_fits_a_tiny_set_and_survives_saving_and_export(name, tmp_path):
    network, label = built(name), torch.zeros(2, 32, 32)
    label[0, :16, :16] = label[1, 16:, 8:] = 1
    before = torch.rand(2, 3, 32, 32) / 4
    after = before + 0.7 * label[:, None]
    optimiser = torch.optim.Adam(network.parameters(), 4e-3, (0.8, 0.99), fused=True)
    for _ in range(200):
        logits = named(outputs := network(before, after), network)["change"][:, 0]
        if ((logits > 0) == label).float().mean() > 0.9:
            break
        optimiser.zero_grad()
        if hasattr(network, "loss"):
            network.loss(outputs, label, torch.ones_like(label)).backward()
        else:
            binary_cross_entropy_with_logits(logits, label).backward()
        optimiser.step()
    else:
        pytest.fail("it did not learn two pairs")

    description = Description(network=name, directions=(), pixel_sizes=PixelSizes(1, 1, 1))
    save_weights(network, description, tmp_path / "model.safetensors")
    (tmp_path / "model.onnx").touch()
    loaded, _ = load_weights(tmp_path)
    ours, theirs = (logits_of(one.eval(), before, after) for one in (loaded, network))
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)

    # Not the size that it is traced at.
    images, names = (
        torch.randint(256, (2, 1, 3, 64, 96), dtype=torch.uint8),
        ours.keys() & GRAPH_OUTPUTS,
    )
    session = onnxruntime.InferenceSession(as_onnx(loaded, list(names)).SerializeToString())
    exported = session.run(None, {"before": images[0].numpy(), "after": images[1].numpy()})
    for given, expected in zip(exported, Deployed(network, list(names))(*images), strict=True):
        assert np.allclose(given, expected.detach(), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "parameters"),
    [
        ("fc-ef", {}, 1_350_578),
        ("fc-siam-conc", {}, 1_545_986),
        ("fc-siam-diff", {}, 1_350_146),
        ("snunet", {}, 12_034_978),
        ("snunet", {"width": 16}, 3_012_178),
        ("bit", {}, 3_495_778),
        ("icifnet", {}, 16_019_794),
        ("eatder", {}, 6_605_776),
        ("ddcnn", {}, 46_678_879),
        ("dsamnet", {}, 16_950_728),
        ("dasnet", {}, 48_221_378),
        ("mfcn", {}, 1_734_910),
    ],
)
def test_the_comparison_networks_have_their_known_sizes(name, options, parameters):
    assert cost(name, options)["parameters"] == parameters


@pytest.mark.parametrize("name", ["roofnet", "fc-siam-diff", "bit", "snunet"])
def test_a_network_is_local_if_it_ignores_distant_pixels(name):
    network, images = built(name).eval(), torch.rand(2, 1, 3, 32, 384, requires_grad=True)
    logits_of(network, *images)["change"][..., :4].sum().backward()
    assert getattr(network, "local", False) == (not images.grad[..., -8:].any())


def test_roofnet_exchanges_its_outputs_with_the_dates():
    network, (before, after) = built("roofnet").eval(), torch.rand(2, 2, 3, 64, 64)
    for weight in network.parameters():  # some links start at zero
        weight.data += 0.01 * torch.randn_like(weight)
    forward, backward = network(before, after), network(after, before)
    assert list(forward) == ["change", "roofs", "hidden"]
    assert not any(torch.allclose(forward[name], backward[name]) for name in ("change", "roofs"))
    assert all(torch.allclose(backward[name], forward[name].flip(1), atol=1e-5) for name in forward)


def test_eatder_pools_as_pytorch_does():
    maps = torch.rand(1, 2, 17, 5)
    pooled = _pooling(17, 6, maps) @ maps @ _pooling(5, 6, maps).mT
    assert torch.allclose(pooled, torch.nn.AdaptiveAvgPool2d(6)(maps))


def test_a_failure_of_a_network_is_named_for_what_it_is(tmp_path):
    (path := tmp_path / "broken.py").write_text("def Net():\n    raise RuntimeError('7 heads')")
    with pytest.raises(RoofdiffError, match=r"cannot be built \(RuntimeError: 7 heads"):
        build(f"{path}:Net", True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("unet", {}, "roofnet, dfanet"),
        ("nowhere.py:Net", {}, "cannot be imported"),
        ("dfanet", {"depth": 2}, "encoder_depth"),
        ("dfanet", {"gate_kernel": 5}, "1 or 3"),
    ],
)
def test_a_wrong_name_or_option_lists_the_right_ones(name, options, message):
    with pytest.raises(RoofdiffError, match=message):
        build(name, False, options)
