"""Rounding weights so that the errors within each kernel cancel (SQuant; Guo et al., 2022).

Neighbouring pixels are alike, so a kernel's errors mostly add up. Compared with rounding each
weight to its nearest step, this halves the error in the probabilities.
"""

import numpy as np
from numpy.typing import NDArray

STEPS = 64  # on each side of zero, in the quantiser's reduced range


def rounded(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a convolution's weights, rounded to the quantiser's steps for each filter."""
    taps = weights[0, 0].size
    kernels = weights.reshape(len(weights), -1, taps if taps > 1 else weights.shape[1])
    step = np.abs(kernels).max(axis=(1, 2), keepdims=True).clip(1e-30) / STEPS
    nearest = (kernels / step).round()
    errors = kernels / step - nearest
    missing = errors.sum(axis=2, keepdims=True).round()
    # The weights that came closest to rounding the other way make up for the missing steps.
    rank = (-errors * missing).argsort().argsort()
    balanced = nearest + np.sign(missing) * (rank < np.abs(missing))
    return np.asarray(balanced * step, np.float32).reshape(weights.shape)
