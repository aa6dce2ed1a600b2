"""Networks, in PyTorch.

Each takes two batches of RGB images from 0 to 1, and returns change logits at their size: one
channel, or two (appeared, disappeared) if it knows direction. It may declare two attributes:

- `local = True` if a pixel's result depends on its neighbourhood alone. Others, which pool over
  their whole input, always run on tiles of one size.
- `min_max = True` to have each date stretched to its own darkest and brightest value first.
"""
