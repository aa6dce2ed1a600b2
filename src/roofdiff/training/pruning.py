"""Structured pruning: initial weights for a narrow network, from a trained wider one.

Each layer keeps the channels that best stand in for the rest. Its weights are then fitted by least
squares to the wider layer's outputs, which also corrects errors from the layers before it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

from roofdiff.networks.roofnet import Residual, RoofNet

PRUNING_BATCHES = 12
SAMPLES = 40_000  # about this many positions fit each convolution
RIDGE = 1e-3  # of the inputs' mean variance; large weights would quantise badly

Inputs = Sequence[Tensor]  # the arguments of a network
Moments = dict[nn.Module, Tensor]  # the covariance of a layer's outputs, and of their gradients


class ChannelGroup(NamedTuple):
    """Layers whose outputs are added together, so that they must keep the same channels."""

    norms: list[nn.Module]
    carriers: list[nn.Module]  # their outputs are these channels, as later layers read them


def is_narrower(network: nn.Module, than: nn.Module) -> bool:
    """Return whether `network` has the same layers as `than`, some smaller and none larger."""
    ours, theirs = ({k: v.shape for k, v in one.state_dict().items()} for one in (network, than))
    if ours == theirs or ours.keys() != theirs.keys():
        return False
    return all(a <= b for name in ours for a, b in zip(ours[name], theirs[name], strict=True))


def prune(wide: RoofNet, narrow: nn.Module, batches: Sequence[Inputs]) -> None:
    """Set the narrow network's weights so that it imitates the wide one on these images."""
    twin = dict(zip(wide.eval().modules(), narrow.eval().modules(), strict=True))
    groups = _groups(wide)
    moments, kept = _moments(wide, groups, batches), dict[nn.Module, list[int]]()
    for norms, carriers in groups:
        width = len(twin[norms[0]].get_parameter("weight"))
        kept |= dict.fromkeys(norms, _most_useful([moments[one] for one in carriers], width))

    together = [torch.cat(argument) for argument in zip(*batches, strict=True)]
    given: dict[nn.Module, Tensor] = {}

    def record(conv: nn.Module, norm: nn.Module | None, _: Any, __: Any, maps: Tensor) -> None:
        given[conv] = maps[:, kept[norm]] if norm else maps

    def refit(conv: nn.Module, norm: nn.Module | None, own: Any, inputs: tuple[Tensor]) -> None:
        weight, bias, fitted = _least_squares(own, inputs[0], given.pop(conv))
        own.weight.copy_(weight.view(own.weight.shape))
        if norm:
            _renormalise(norm, twin[norm], kept[norm], fitted, bias)
        else:
            own.bias.copy_(bias)

    with ExitStack() as hooks, torch.no_grad():
        for conv, following in pairwise(wide.modules()):
            if isinstance(conv, nn.Conv2d):
                layers = conv, following if following in kept else None
                hooks.enter_context(conv.register_forward_hook(partial(record, *layers)))
                hooks.enter_context(twin[conv].register_forward_pre_hook(partial(refit, *layers)))
        wide(*together)
        narrow(*together)


def _groups(network: RoofNet) -> list[ChannelGroup]:
    """Return the groups of summed layers, and one for each other batch norm with its ReLU."""
    groups = list(_sums(network))
    grouped = {norm for group in groups for norm in group.norms}
    layers = (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d | nn.ReLU))
    return groups + [
        ChannelGroup([norm], [relu])
        for norm, relu in pairwise(layers)
        if isinstance(norm, nn.BatchNorm2d) and norm not in grouped
    ]


def _sums(roofnet: Any) -> Iterator[ChannelGroup]:
    """Yield the groups of roofnet layers whose outputs are added together."""
    stem, roofs = roofnet.encoder.stem, roofnet.roofs
    for level, stage in enumerate(roofnet.encoder.stages):
        entry = stage[0].downsample[1] if level else stem[1]
        carriers = [*stage] if level else [stem, *stage]
        yield ChannelGroup([entry, *(block.bn2 for block in stage)], carriers)
        project, compare = roofnet.project[level], roofnet.compare[level]
        context = [*roofs.context] if roofs and level == 2 else []
        links = [roofs.link[level]] if roofs else []
        added = [*links, *(residual.body[1] for residual in context)]
        yield ChannelGroup([project[1], *(link[1] for link in added)], [project, *context])
        if isinstance(widen := roofnet.widen[level], Residual):
            yield ChannelGroup([compare[1], widen.get_submodule("body.1.1")], [compare, widen])
    if layer := roofnet.layer:
        coarsest, context = layer.decode[-1], layer.context
        yield ChannelGroup([coarsest[1], context.body[1][1]], [coarsest, context])


def _moments(network: nn.Module, groups: list[ChannelGroup], batches: Sequence[Inputs]) -> Moments:
    """Return each layer's channel covariances, of its outputs and of their gradients."""
    moments: Moments = defaultdict(lambda: torch.zeros(()))
    outputs: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, _: Any, maps: Tensor) -> None:
        outputs[layer] = maps if maps.requires_grad else maps.requires_grad_()

    with ExitStack() as hooks:
        for layer in (layer for group in groups for layer in group.carriers):
            hooks.enter_context(layer.register_forward_hook(record))
        for inputs in batches:
            # The square root keeps common roof pixels from outweighing rare change pixels.
            found = [logits.sigmoid().sum().sqrt() for logits in network(*inputs).values()]
            gradients = torch.autograd.grad(found, list(outputs.values()))
            for (layer, maps), gradient in zip(outputs.items(), gradients, strict=True):
                both = [one.detach().transpose(0, 1).flatten(1).cov() for one in (maps, gradient)]
                moments[layer] = moments[layer] + torch.stack(both)
    return moments


def _most_useful(moments: list[Tensor], count: int) -> list[int]:
    """Return `count` channels, picked greedily to explain most gradient-weighted variance."""
    unexplained, importance = torch.stack(moments).double().unbind(1)
    floor = RIDGE * unexplained.diagonal(0, 1, 2).mean(1, keepdim=True) + 1e-12
    chosen: list[int] = []
    for _ in range(count):
        variance = unexplained.diagonal(0, 1, 2) + floor
        gain = ((importance @ unexplained * unexplained).sum(1) / variance).sum(0)
        gain[chosen] = -torch.inf
        chosen.append(best := int(gain.argmax()))
        column = unexplained[:, :, best, None]
        unexplained = unexplained - column @ column.mT / variance[:, best, None, None]
    return sorted(chosen)


def _least_squares(conv: Any, inputs: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the least-squares weights and bias for `wanted`, and the output without bias."""
    step = max(wanted[:, 0].numel() // SAMPLES, 1)
    geometry = conv.kernel_size, conv.dilation, conv.padding, conv.stride
    picks = [torch.randperm(wanted[0, 0].numel())[::step] for _ in inputs]
    x = torch.cat([unfold(one, *geometry).T[at] for one, at in zip(inputs, picks, strict=True)])
    y = torch.cat([one.flatten(1).T[at] for one, at in zip(wanted, picks, strict=True)])
    centred = x - x.mean(0)
    gram = (centred.T @ centred).double()
    gram += (RIDGE * gram.diagonal().mean() + 1e-12) * torch.eye(len(gram))
    weight = torch.linalg.solve(gram, (centred.T @ y).double()).float()
    return weight.T.contiguous(), y.mean(0) - x.mean(0) @ weight, x @ weight


def _renormalise(wide: Any, narrow: Any, kept: list[int], fitted: Tensor, bias: Tensor) -> None:
    """Set batch norm `narrow` so that it maps `fitted` as `wide` maps `fitted + bias`."""
    scale = (wide.weight / (wide.running_var + wide.eps).sqrt())[kept]
    narrow.running_mean.copy_(fitted.mean(0))
    narrow.running_var.copy_(fitted.var(0))
    narrow.weight.copy_(scale * (narrow.running_var + narrow.eps).sqrt())
    offset = narrow.running_mean + bias - wide.running_mean[kept]
    narrow.bias.copy_(wide.bias[kept] + scale * offset)
