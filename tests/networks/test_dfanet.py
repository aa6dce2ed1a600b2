"""Each equation of the paper, against a calculation in plain NumPy."""

import math

import numpy as np
import pytest
import torch

from roofdiff.networks.dfanet import SCAM, GatedConv
from roofdiff.networks.modules import TwoClasses
from roofdiff.networks.registry import build
from roofdiff.networks.transformer import Attention, Decoder, Layer, Tokeniser

pytestmark = pytest.mark.usefixtures("float64")


def weights(module):
    return [parameter.detach().numpy() for parameter in module.parameters()]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def convolve(maps, layer, dilation=1):
    kernel, bias = weights(layer)
    (_, height, width), side = maps.shape, kernel.shape[-1]
    padded = np.pad(maps, [(0, 0)] + [(side // 2 * dilation,) * 2] * 2)
    result = bias[:, None, None]
    for i, j in np.ndindex(side, side):
        part, taps = (
            padded[:, i * dilation :, j * dilation :][:, :height, :width],
            kernel[..., i, j],
        )
        result = result + (
            taps[..., None] * part if layer.groups > 1 else np.tensordot(taps, part, 1)
        )
    return result


def attend(attention, asking, context):
    w_q, w_k, w_v, w_o, bias = weights(attention)
    q, k, v = (np.hsplit(x @ w.T, 8) for x, w in ((asking, w_q), (context, w_k), (context, w_v)))
    heads = [softmax(q[h] @ k[h].T / 8) @ v[h] for h in range(8)]
    return np.hstack(heads) @ w_o.T + bias


def normalise(x):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def test_scam_is_eq_1_to_6():
    scam, maps = SCAM(32), torch.randn(1, 32, 11, 13)
    f, (w1, w2) = maps[0].numpy(), weights(scam.channel)
    m_avg, m_max = (w2 @ np.maximum(w1 @ pooled, 0) for pooled in (f.mean((1, 2)), f.max((1, 2))))
    f1 = sigmoid(m_avg + m_max)[:, None, None] * f
    five, seven, one = scam.spatial
    assert [layer.weight.shape[1:] for layer in scam.spatial] == [(1, 5, 5), (1, 7, 7), (32, 1, 1)]
    m_s = convolve(convolve(convolve(f1, five), seven, dilation=3), one)
    assert np.allclose(scam(maps)[0], f1 + m_s * f1)


@pytest.mark.parametrize("kernel", [1, 3])
def test_gated_convolution(kernel):
    gated, maps = GatedConv(4, kernel), torch.randn(1, 4, 6, 5)
    f = maps[0].numpy()
    assert np.allclose(
        gated(maps)[0], convolve(f, gated.feature) * sigmoid(convolve(f, gated.gate))
    )


def test_attention_is_eq_7_and_8():
    attention, asking, context = Attention(32), torch.randn(1, 5, 32), torch.randn(1, 3, 32)
    expected = attend(attention, asking[0].numpy(), context[0].numpy())
    assert np.allclose(attention(asking, context)[0], expected)


def test_an_encoder_layer_ends_in_the_mlp_of_eq_9():
    layer, tokens = Layer(32), torch.randn(1, 4, 32)
    x = tokens[0].numpy()
    x = x + attend(layer.attention, normalise(x), normalise(x))
    *_, w1, b1, w2, b2 = weights(layer.mlp)
    hidden = normalise(x) @ w1.T + b1
    assert hidden.shape == (4, 64)
    gelu = hidden * (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
    assert np.allclose(layer(tokens)[0], x + gelu @ w2.T + b2)


def test_the_decoder_queries_with_pixels_and_keeps_their_places():
    decoder, maps, context = Decoder(32, 1), torch.randn(1, 32, 3, 4), torch.randn(1, 4, 32)
    alone = decoder.layers[0](maps[:, None, :, 2, 1], context)
    assert torch.allclose(decoder(maps, context)[0, :, 2, 1], alone)


def test_tokens_are_softmax_means_of_the_pixels():
    tokenise, maps = Tokeniser(32, 4), torch.randn(1, 32, 3, 4)
    pixels, (w,) = maps[0].numpy().reshape(32, 12), weights(tokenise)
    assert np.allclose(tokenise(maps)[0], softmax(w[..., 0, 0] @ pixels) @ pixels.T)


def test_one_logit_is_the_softmax_of_two_classes():
    head, maps = TwoClasses(4, 3), torch.randn(1, 4, 5, 5)
    two = convolve(maps[0].numpy(), head).transpose(1, 2, 0)
    assert np.allclose(head(maps).sigmoid()[0, 0], softmax(two)[..., 1])


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("dfanet-base", set()),
        ("dfanet-ma", {SCAM}),
        ("dfanet-mb", {SCAM, GatedConv}),
        ("dfanet-mc", {SCAM, Layer}),
        ("dfanet", {SCAM, GatedConv, Layer}),
    ],
)
def test_the_ablations_are_those_of_table_5(name, parts):
    with torch.device("meta"):
        network, seen = build(name, False), []
        network.fuse.register_forward_hook(lambda _, x, y: seen.extend([x[0].shape, y.shape]))
        network.eval()(*torch.zeros(2, 1, 3, 256, 256))
    assert set(map(type, network.modules())) & {SCAM, GatedConv, Layer} == parts
    assert seen == [(1, 960, 64, 64), (1, 32, 64, 64)]
