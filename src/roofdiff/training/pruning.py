"""Narrowing a trained network's residual blocks on the inside, for speed.

The channels that the others predict best are dropped, and the block's second convolution reads
that prediction in their place.
"""

import math
from collections.abc import Iterable

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from roofdiff.training.sampling import Batch

LANES = 16  # int8 kernels work on this many channels at once


def prune(network: nn.Module, share: float, batches: Iterable[Batch]) -> None:
    blocks = [module for module in network.modules() if isinstance(module, BasicBlock)]
    products = {block.conv2: torch.zeros(1, dtype=torch.float64) for block in blocks}

    def gather(layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        channels = inputs[0].transpose(0, 1).flatten(1)
        products[layer] = products[layer] + channels @ channels.T / channels.shape[1]

    hooks = [layer.register_forward_pre_hook(gather) for layer in products]
    with torch.no_grad():
        for batch in batches:
            network.eval()(batch.before, batch.after)
        for block, hook in zip(blocks, hooks, strict=True):
            hook.remove()
            width = LANES * math.ceil(block.conv1.out_channels * (1 - share) / LANES)
            _prune_block(block, products[block.conv2], width)


def match_widths(network: nn.Module, weights: dict[str, Tensor]) -> None:
    """Make room for weights that may have been pruned."""
    for name, block in network.named_modules():
        if isinstance(block, BasicBlock):
            _keep(block, list(range(len(weights[f"{name}.conv1.weight"]))))


def _prune_block(block: BasicBlock, products: Tensor, width: int) -> None:
    products = products + 1e-6 * products.diag().mean() * torch.eye(len(products))
    reading, kept = block.conv2.weight.double(), list(range(len(products)))
    while len(kept) > width:
        inverse = products[kept][:, kept].inverse()
        # What no other channel says of each, times how much the next layer listens to it.
        worst = int((reading.square().sum((0, 2, 3)) / inverse.diag()).argmin())
        reading = (
            reading
            - reading[:, worst, None] * (inverse[worst] / inverse[worst, worst])[:, None, None]
        )
        reading = torch.cat([reading[:, :worst], reading[:, worst + 1 :]], dim=1)
        del kept[worst]
    _keep(block, kept)
    block.conv2.weight.copy_(reading)


def _keep(block: BasicBlock, channels: list[int]) -> None:
    for layer in (block.conv1, block.bn1):
        for name, tensor in layer.state_dict(keep_vars=True).items():
            if tensor.ndim:
                getattr(layer, name).data = tensor.data[channels]
    block.conv2.weight.data = block.conv2.weight.data[:, channels].contiguous()
    block.conv1.out_channels = block.conv2.in_channels = len(channels)
