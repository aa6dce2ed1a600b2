"""The teacher that makes model labels: the model `open`, with DINOv2's features added."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from roofdiff.imagery.pixels import Image
from roofdiff.inference.model import as_batch
from roofdiff.networks.roofnet import RoofNet
from roofdiff.training.data.sampling import Batch, Batches
from roofdiff.training.distillation import with_dinov2
from roofdiff.training.export.weights import load_weights
from roofdiff.training.hardware import Hardware
from roofdiff.training.learner import Budgeted
from roofdiff.training.loss import segmentation_loss

START = "open"  # its licence allows any use, so the labels keep the terms of their own data


class Teacher(Budgeted):
    """Learns building segmentation from the before images of labelled crops."""

    network: RoofNet

    def __init__(self, batches: Batches, hardware: Hardware) -> None:
        super().__init__(with_dinov2(load_weights(START)[0]), batches, hardware)

    def loss_of(self, batch: Batch) -> Tensor:
        logits = self.network.segment(batch.dates()[0])["roofs"]
        return segmentation_loss(logits.float(), batch.roofs[:, :1], batch.roofs_weight[:, :1])

    @torch.no_grad()
    def roofs(self, image: Image) -> NDArray[np.float32]:
        """Return the probability of a roof at each pixel: the mean over two rotations."""
        (height, width), stride = image.shape[:2], self.network.stride
        pixels = torch.from_numpy(as_batch(image)).to(self.device) / 255
        pixels = pad(pixels, (0, -width % stride, 0, -height % stride), "replicate")
        with self.hardware.autocast():
            logits = self.network.segment(torch.cat([pixels, pixels.flip(2, 3)]))["roofs"]
        upright, rotated = logits[:, 0].float().sigmoid()
        return np.asarray(((upright + rotated.flip(0, 1)) / 2)[:height, :width].cpu())
