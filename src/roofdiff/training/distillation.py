"""Distillation (Hinton et al., 2015): a network learns from a trained network's outputs."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

TEMPERATURE = 2  # softens teacher and student, so that the teacher's confidence counts too


def frozen_copy(network: nn.Module) -> nn.Module:
    """Return a copy of the network that can serve as a teacher, because it does not train."""
    teacher = copy.deepcopy(network).requires_grad_(False).eval()
    return teacher.to(memory_format=torch.channels_last)


def imitation_loss(logits: dict[str, Tensor], wanted: dict[str, Tensor]) -> Tensor:
    """Return the distillation loss on shared logits. Change bands are summed, others averaged."""

    def loss(name: str) -> Tensor:
        softened = (wanted[name].float() / TEMPERATURE).sigmoid()
        bands = wanted[name].shape[1] if name == "change" else 1
        return bands * TEMPERATURE**2 * cross_entropy(logits[name].float() / TEMPERATURE, softened)

    return torch.stack([loss(name) for name in wanted if name in logits]).sum()
