"""Distillation (Hinton et al., 2015): a network learns from a trained model's outputs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from roofdiff._support.parallel import on_threads
from roofdiff.inference.model import Model
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.hard_examples import HardExamples
from roofdiff.training.data.sampling import Batch, Batches
from roofdiff.training.recipe import Recipe

TEMPERATURE = 2  # softens teacher and student, so that the teacher's confidence counts too


class DistilledBatch(NamedTuple):
    batch: Batch
    wanted: dict[str, Tensor]


class DistilledBatches(Batches):
    """Training batches together with a teacher model's predictions for them."""

    def __init__(
        self,
        teacher: Model,
        subsets: list[Subset],
        recipe: Recipe,
        cache: Cache,
        hard: HardExamples | None = None,
    ) -> None:
        super().__init__(subsets, recipe, cache, hard)
        self.teacher = teacher

    def lesson(self, step: int) -> DistilledBatch:
        return DistilledBatch(batch := self.batch(step), taught(self.teacher, batch))


def taught(teacher: Model, batch: Batch) -> dict[str, Tensor]:
    """Return the teacher's probabilities for each crop, by output name."""
    crops, threads = batch.images.numpy(), torch.get_num_threads()
    maps = [one.named() for one in on_threads(lambda dates: teacher(*dates), crops, threads)]
    return {name: torch.from_numpy(np.stack([one[name] for one in maps])) for name in maps[0]}


def imitation_loss(logits: dict[str, Tensor], wanted: dict[str, Tensor]) -> Tensor:
    """Return the distillation loss on shared outputs. Change bands are summed, others averaged."""

    def loss(name: str) -> Tensor:
        softened = (wanted[name].logit(1e-6) / TEMPERATURE).sigmoid()
        bands = wanted[name].shape[1] if name == "change" else 1
        return bands * TEMPERATURE**2 * cross_entropy(logits[name].float() / TEMPERATURE, softened)

    return torch.stack([loss(name) for name in wanted if name in logits]).sum()
