"""Networks, in PyTorch.

Each takes two batches of RGB images from 0 to 1, and returns change logits at their size: alone,
or among others in a list or a dictionary (see `contract`). It may declare:

- `channels`, if change has two: "directions" (appeared, disappeared) or "classes" (no change,
  change).
- `local = True` if a pixel's result depends on its neighbourhood alone. Others, which pool over
  their whole input, always run on tiles of one size.
- `input_size`, in pixels, if it takes squares of one size alone.
- `min_max = True` to have each date stretched to its own darkest and brightest value first.
- `loss(outputs, changed, weight)`, to be trained by that. It is given what `forward` returned,
  with the label and the weight of each pixel.
"""
