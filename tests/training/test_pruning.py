import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

from roofdiff import RoofdiffError
from roofdiff.networks.registry import build, cost
from roofdiff.training.distillation import imitation_loss
from roofdiff.training.export.weights import load_weights
from roofdiff.training.initialisation import starting_point
from roofdiff.training.pruning import _most_useful, is_narrower, prune
from roofdiff.training.recipe import load_recipe

NARROW = load_recipe("default", {}).options.copy()
del NARROW["reads_layer"]


def pairs(count):
    """Blocks of colour, so that neighbouring pixels go together as they do in photographs."""
    return tuple(interpolate(torch.rand(count, 3, 8, 8), (96, 96)) for _ in range(2))


def error(network, wide, dates):
    """As a share of the variance of the wide network's logits."""
    with torch.no_grad():
        ours, theirs = network.eval()(*dates), wide(*dates)
    return max((ours[name] - one).square().mean() / one.var() for name, one in theirs.items())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_default_recipe_halves_the_arithmetic():
    assert cost("roofnet", NARROW)["gmacs"] < cost("roofnet")["gmacs"] / 2


@pytest.mark.parametrize(
    "layers", [{}, {"blocks": (1, 1, 2), "roofs": False}, {"reads_layer": True}]
)
def test_channels_that_give_nothing_are_pruned_without_loss(layers):
    wide, dates = build("roofnet", False, layers), pairs(40)
    if "reads_layer" in layers:
        dates = (*dates, dates[0][:, :1].round())
    narrow = build("roofnet", False, layers | NARROW | {"stem": 7})
    norms = ([m for m in one.modules() if isinstance(m, nn.BatchNorm2d)] for one in (wide, narrow))
    for norm, smaller in zip(*norms, strict=True):
        norm.momentum = 1
        nn.init.ones_(norm.weight)
        norm.weight.data[: norm.num_features - smaller.num_features] = 0  # the first ones are dead
    wide(*dates)
    prune(wide, narrow, [dates])
    assert error(narrow, wide, dates) < 0.01


def test_a_pruned_model_imitates_its_parent_on_other_images():
    wide, narrow = load_weights("open")[0].eval(), build("roofnet", False, NARROW)
    wide.layer, unseen = None, pairs(4)
    narrow.load_state_dict(
        {k: wide.state_dict()[k][*map(slice, v.shape)] for k, v in narrow.state_dict().items()}
    )
    truncated = error(narrow, wide, unseen)
    prune(wide, narrow, [pairs(48)])
    assert error(narrow, wide, unseen) < min(truncated / 3, 0.5)


def test_of_two_alike_channels_only_one_is_kept():
    signals = torch.randn(3, 1000)
    channels = torch.stack([3 * signals[0], 3 * signals[0], signals[1], signals[2]])
    importance = torch.diag(torch.tensor([1, 1, 0, 1.0]))
    assert _most_useful([torch.stack([channels.cov(), importance])], 2) in ([0, 3], [1, 3])


def test_only_a_narrower_network_with_the_same_layers_is_pruned():
    assert starting_point(load_recipe("quick", {"options": NARROW}), "open").wider
    assert not is_narrower(build("roofnet", False), build("roofnet", False))
    for options in ({"widths": (16, 64, 64)}, NARROW | {"blocks": (1, 1, 2)}):
        with pytest.raises(RoofdiffError, match="has layers whose sizes differ"):
            starting_point(load_recipe("quick", {"options": options}), "open")
    with pytest.raises(RoofdiffError, match="at most"):
        build("roofnet", False, {"stage_widths": (96, 128, 256)})


def test_imitation_is_best_at_the_teachers_own_logits():
    logits = 3 * torch.randn(2, 2, 8, 8)
    wanted = {"change": logits, "roofs": logits}  # the student outputs no roofs
    gradients = []
    for offset in (-1, 0, 1):
        ours = (logits + offset).requires_grad_()
        imitation_loss({"change": ours}, wanted).backward()
        gradients.append(ours.grad)
    assert (gradients[0] < 0).all()
    assert gradients[1].abs().max() < 1e-4
    assert (gradients[2] > 0).all()
