"""Change detection networks, in PyTorch.

Each takes two batches of RGB images scaled to 0-1, and returns change logits of the same size:
as a tensor, or in a list or dictionary of outputs (see `contract`). It may declare:

- `channels`, if the change output has two channels: "directions" (new, demolished) or "classes"
  (no change, change).
- `local = True` if a pixel's result depends only on its neighbourhood. Other networks, which pool
  over their whole input, always run on tiles of a fixed size.
- `input_size`, in pixels, if it only accepts square inputs of that size.
- `min_max = True` to have each image min-max normalised first.
- `loss(outputs, changed, weight)`, to train with its own loss. It receives the result of
  `forward`, and each pixel's label and weight.
"""

from roofdiff.networks.dfanet import SCAM, DFANet, GatedConv
from roofdiff.networks.fwa_bilstm import BiLSTMClassifier, FeatureWeightedAttention, FWABiLSTM
from roofdiff.networks.transformer import TokenTransformer

__all__ = [
    "SCAM",
    "BiLSTMClassifier",
    "DFANet",
    "FWABiLSTM",
    "FeatureWeightedAttention",
    "GatedConv",
    "TokenTransformer",
]
