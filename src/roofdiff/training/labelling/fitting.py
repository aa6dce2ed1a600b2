"""Fitting the teacher's head to images whose buildings are labelled."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from roofdiff._support.reporting import Reporter
from roofdiff.training.data.augmentation import relight
from roofdiff.training.data.sampling import Batches
from roofdiff.training.hardware import Hardware
from roofdiff.training.labelling.teacher import TOKEN, Teacher, as_images
from roofdiff.training.loss import segmentation_loss
from roofdiff.training.optimiser import optimiser_for, set_rate

CROP = 256  # pixels along the side of each crop that DINOv2 describes
WINDOW = 96  # pixels along the side of the part of a crop that one training step uses
STEPS_PER_CROP = 2


class Described(NamedTuple):
    """A labelled crop with its DINOv2 features. Rows and columns are the last two axes."""

    image: Tensor
    tokens: Tensor
    roofs: Tensor
    weight: Tensor


def fit_teacher(batches: Batches, crops: int, hardware: Hardware, reporter: Reporter) -> Teacher:
    """Return a teacher that is fitted to this many random crops.

    DINOv2 takes most of the time, so each crop's features are computed once and reused.
    """
    recipe, rng = batches.recipe, np.random.default_rng(batches.recipe.seed)
    torch.manual_seed(recipe.seed)
    teacher = Teacher().to(hardware.device).to(memory_format=torch.channels_last)
    with hardware.autocast():
        numbers = reporter.track(range(crops), "Describing labelled crops", crops)
        described = [_described(teacher, batches, rng, number) for number in numbers]
    optimiser, steps = optimiser_for(teacher, recipe, hardware.dtype), STEPS_PER_CROP * crops
    for step in reporter.track(range(steps), "Fitting the teacher", steps):
        windows = [_window(rng, described[i]) for i in rng.integers(crops, size=recipe.batch)]
        images, tokens, roofs, weight = (
            torch.stack(field).to(hardware.device, memory_format=torch.channels_last)
            for field in zip(*windows, strict=True)
        )
        with hardware.autocast():
            logits = teacher(images, tokens)
        set_rate(optimiser, recipe, step / steps)
        optimiser.zero_grad()
        segmentation_loss(logits.float(), roofs, weight).backward()
        optimiser.step()
    return teacher


def _described(teacher: Teacher, batches: Batches, rng: Generator, number: int) -> Described:
    crop = batches.cut(rng, batches.places.of_crop(rng, number))
    picture = relight(rng, crop.images[0], batches.recipe.relight, batches.recipe.blur)
    images = as_images(torch.from_numpy(picture)[None])
    tokens = teacher.tokens(images.to(teacher.mean.device))[0].to("cpu", torch.bfloat16)
    roofs, weight = (torch.from_numpy(mask[:1].copy()) for mask in (crop.roofs, crop.roofs_weight))
    return Described(images[0], tokens, roofs, weight)


def _window(rng: Generator, crop: Described) -> Described:
    """Cut a random window from the crop, and rotate it by a random multiple of 90 degrees."""
    top, left = TOKEN * rng.integers((CROP - WINDOW) // TOKEN + 1, size=2)
    turns = int(rng.integers(4))

    def part(maps: Tensor) -> Tensor:
        step = CROP // maps.shape[-1]
        rows, columns = (slice(start // step, (start + WINDOW) // step) for start in (top, left))
        return maps[:, rows, columns].rot90(turns, (1, 2)).float()

    return Described(*map(part, crop))
