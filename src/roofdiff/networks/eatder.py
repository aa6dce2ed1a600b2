"""EATDer: a Transformer with cross-attention between the images, which also predicts edges."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, max_pool2d, relu

from roofdiff.networks.contract import pixel_errors, weighted_mean
from roofdiff.networks.modules import CBAM, ImageNetScaling, aligned, dates, resized

# Per stage: input channels, kernel, stride, width, MLP expansion, pooled side, fused width.
STAGES = (3, 7, 4, 64, 8, 8, 128), (64, 3, 2, 128, 8, 6, 256), (128, 3, 2, 128, 4, 4, 64)


class EATDer(ImageNetScaling):
    def __init__(self) -> None:
        super().__init__()
        self.stages, self.exchanges, self.fusions, self.gates = (nn.ModuleList() for _ in range(4))
        for inputs, kernel, stride, width, expansion, pooled, fused in STAGES:
            embed = nn.Conv2d(inputs, width, kernel, stride, kernel // 2)
            blocks = (Block(width, 4, expansion, pooled) for _ in range(4))
            self.stages.append(nn.Sequential(embed, Norm(width), *blocks, Norm(width)))
            self.exchanges.extend(Exchange(width) for _ in range(2))
            self.fusions.append(_gelu_norm(nn.Conv2d(2 * width, fused, 3, padding=1)))
            self.gates.append(CBAM(fused, 16, bias=True))
        self.decoder = nn.Sequential(
            _norm_gelu(nn.Conv2d(448, 256, 3, padding=1)),
            Norm(256),
            Block(256, 1, 8, 8),
            _norm_gelu(nn.ConvTranspose2d(256, 128, 2, 2)),
            _norm_gelu(nn.ConvTranspose2d(128, 42, 2, 2)),
            Norm(42),
            Block(42, 1, 8, 8),
            _gelu_norm(nn.Conv2d(42, 32, 3, padding=1)),
            _gelu_norm(nn.Conv2d(32, 21, 3, padding=1)),
            _gelu_norm(nn.Conv2d(21, 12, 1)),
            nn.Conv2d(12, 2, 1),
        )

    def forward(self, before: Tensor, after: Tensor) -> dict[str, Tensor]:
        maps, levels = self.scaled(torch.cat([before, after])), list[Tensor]()
        for index, stage in enumerate(self.stages):
            earlier, later = dates(stage(maps))
            both = [
                self.exchanges[2 * index](earlier, later),
                self.exchanges[2 * index + 1](later, earlier),
            ]
            maps, fused = torch.cat(both), self.fusions[index](torch.cat(both, dim=1))
            levels.append(self.gates[index](aligned(fused, levels[0]) if levels else fused))
        logits = resized(self.decoder(torch.cat(levels, dim=1)), before, "nearest")
        return {"change": logits[:, 1:], "edges": logits[:, :1]}

    def loss(self, outputs: dict[str, Tensor], changed: Tensor, weight: Tensor) -> Tensor:
        """Return the weighted edge and change cross-entropy. Edges are 3 px label outlines."""
        inside = (changed[:, None] > 0.5).float()
        edges = max_pool2d(inside * max_pool2d(1 - inside, 3, 1, 1), 3, 1, 1)[:, 0]
        four = changed.new_tensor(4)  # the weight of positive pixels
        errors = 0.7 * pixel_errors(outputs["edges"], edges, four)
        return weighted_mean(errors + 0.3 * pixel_errors(outputs["change"], changed, four), weight)


class Norm(nn.LayerNorm):
    """Layer normalisation of each pixel of a map."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(nn.Module):
    """Attention to a pooled copy of the map, then an MLP. 1 × 1 convolutions act as Linear."""

    def __init__(self, width: int, heads: int, expansion: int, pooled: int) -> None:
        super().__init__()
        self.heads, self.pooled, wide = heads, pooled, expansion * width
        self.first_norm, self.second_norm = Norm(width), Norm(width)
        self.summary = nn.Sequential(
            nn.Conv2d(width, width, 1), Norm(width), nn.GELU(), nn.Conv2d(width, 2 * width, 1)
        )
        self.query, self.output = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.expand, self.reduce = nn.Conv2d(width, wide, 1), nn.Conv2d(wide, width, 1)
        self.mix = nn.Conv2d(wide, wide, 3, padding=1, groups=wide)

    def forward(self, maps: Tensor) -> Tensor:
        normed = self.first_norm(maps)
        rows, columns = (_pooling(side, self.pooled, normed) for side in normed.shape[2:])
        parts = self.query(normed), *self.summary(rows @ normed @ columns.mT).chunk(2, dim=1)
        queries, keys, values = (part.flatten(2).unflatten(1, (self.heads, -1)) for part in parts)
        attended = values @ (keys.mT @ queries / keys.shape[2] ** 0.5).softmax(dim=2)
        maps = maps + self.output(attended.reshape(maps.shape))
        return torch.add(
            maps, self.reduce(gelu(self.mix(relu(self.expand(self.second_norm(maps))))))
        )


class Exchange(nn.Module):
    """Cross-attention that updates one image's features, with queries from the other image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Conv2d(width, width // 2, 1) for _ in range(3))
        nn.init.zeros_((norm := nn.BatchNorm2d(width)).weight)
        self.output = nn.Sequential(nn.Conv2d(width // 2, width, 1), norm)

    def forward(self, this: Tensor, other: Tensor) -> Tensor:
        values = self.value(this)
        weights = (self.query(other).flatten(2).mT @ self.key(this).flatten(2)).softmax(dim=2)
        return torch.add(this, self.output((values.flatten(2) @ weights.mT).reshape(values.shape)))


def _pooling(side: int, pooled: int, like: Tensor) -> Tensor:
    """Return adaptive average pooling along one side as a matrix, since ONNX has no such layer."""
    cells = torch.arange(pooled, device=like.device)[:, None]
    places = torch.arange(side, device=like.device)
    inside = ((places + 1) * pooled > cells * side) & (places * pooled < (cells + 1) * side)
    return inside.to(like.dtype) / inside.to(like.dtype).sum(dim=1, keepdim=True)


def _gelu_norm(layer: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.GELU(), nn.BatchNorm2d(layer.out_channels))


def _norm_gelu(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.GELU())
