"""The Transformer of BIT and DFANet: a few tokens summarise a feature map; pixels query them."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

HEADS = 8
HEAD_WIDTH = 64


class Attention(nn.Module):
    """Multi-head attention (DFANet's eq. 7 and 8)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (
            nn.Linear(width, HEADS * HEAD_WIDTH, bias=False) for _ in range(3)
        )
        self.merge = nn.Linear(HEADS * HEAD_WIDTH, width)

    def forward(self, asking: Tensor, context: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(2, (HEADS, HEAD_WIDTH)).transpose(1, 2)
            for part in (self.query(asking), self.key(context), self.value(context))
        )
        heads = scaled_dot_product_attention(query, key, value)
        merged: Tensor = self.merge(heads.transpose(1, 2).flatten(2))
        return merged


class Layer(nn.Module):
    """Pre-norm attention, then the MLP of eq. 9. With no context it attends to itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        asking = self.norm(tokens)
        tokens = tokens + self.attention(asking, asking if context is None else self.norm(context))
        return torch.add(tokens, self.mlp(tokens))


class Tokeniser(nn.Module):
    """Each token is a mean of the pixels, weighted by a softmax over space."""

    def __init__(self, width: int, tokens: int) -> None:
        super().__init__()
        self.weights = nn.Conv2d(width, tokens, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.softmax(self.weights(maps).flatten(2), dim=2) @ as_tokens(maps)


class Decoder(nn.Module):
    """The pixels of a map are the queries; keys and values come from the context."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(width) for _ in range(depth))

    def forward(self, maps: Tensor, context: Tensor) -> Tensor:
        pixels = as_tokens(maps)
        for layer in self.layers:
            pixels = layer(pixels, context)
        return pixels.transpose(1, 2).reshape(maps.shape)


class TokenTransformer(nn.Module):
    """DFANet's Transformer (Figure 4), which adds global context to a feature map.

    `tokens` is the number of tokens that summarise the map, or "pixels" for one token per pixel.
    """

    def __init__(
        self,
        channels: int,
        encoder_depth: int = 1,
        decoder_depth: int = 1,
        tokens: int | Literal["pixels"] = 4,
    ) -> None:
        super().__init__()
        self.tokenise = as_tokens if tokens == "pixels" else Tokeniser(channels, tokens)
        self.encode = nn.Sequential(*(Layer(channels) for _ in range(encoder_depth)))
        self.decode = Decoder(channels, decoder_depth)

    def forward(self, maps: Tensor) -> Tensor:
        decoded: Tensor = self.decode(maps, self.encode(self.tokenise(maps)))
        return decoded


def as_tokens(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)
