"""Distilling a network into a prescreening network that runs on downsampled images."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.description import Description
from roofdiff.networks.contract import logits_of
from roofdiff.networks.registry import build
from roofdiff.networks.roofnet import RoofNet
from roofdiff.training.data.sampling import Batch, Batches, as_dates
from roofdiff.training.distillation import frozen_copy
from roofdiff.training.echoing import Echo
from roofdiff.training.hardware import Hardware
from roofdiff.training.initialisation import public_options
from roofdiff.training.learner import Budgeted
from roofdiff.training.pruning import PRUNING_BATCHES, is_narrower, prune
from roofdiff.training.recipe import Budget, Recipe

CROP, PRESCREEN_CROP = 256, 96  # a crop's side in pixels, for the teacher and for the student
POOL_SIDE = 8  # pixels; the loss also uses max-pooled maps, so that small buildings count more
FALSE_NEGATIVE_WEIGHT = 3  # the cost of a false negative, relative to a false positive
USES_PER_CROP = 3  # making a crop and its targets costs more than training on it


def prescreen_recipe(recipe: Recipe) -> Recipe:
    """Return the recipe that trains a prescreening network for a model of this recipe."""
    options = recipe.options | recipe.look_options
    options.pop("reads_layer", None)
    changes = {"budget": Budget(steps=recipe.look_steps), "crop": CROP, "seed": recipe.seed + 1}
    fresh = recipe.devices * math.ceil(recipe.batch / recipe.devices / USES_PER_CROP)
    return recipe.finishing().model_copy(update=changes | {"options": options, "batch": fresh})


class PrescreenLearner(Budgeted):
    """Learns to repeat, on downsampled crops, what the teacher outputs at full resolution."""

    def __init__(self, teacher: nn.Module, batches: Batches, hardware: Hardware) -> None:
        student = copy.deepcopy(teacher)
        if isinstance(student, RoofNet):
            student.layer = None
            if is_narrower(narrow := build("roofnet", False, batches.recipe.options), student):
                images = (_small_images(batches.batch(n)) for n in range(PRUNING_BATCHES))
                prune(student, narrow, list(map(as_dates, images)))
                student = narrow
        super().__init__(student, batches, hardware)
        self.teacher, self.echo = frozen_copy(teacher), Echo(USES_PER_CROP, self.recipe.turns)

    def loss_of(self, batch: Batch) -> Tensor:
        # Prescreening never uses the roof output, but training on it helps.
        found = logits_of(self.teacher, *batch.dates())
        wanted = {name: _small(logits.float().sigmoid()) for name, logits in found.items()}
        wanted = self.echo({"images": _small_images(batch)} | wanted, self.state.steps)
        logits = logits_of(self.network, *as_dates(wanted.pop("images")))
        return torch.stack([_loss(logits[name].float(), wanted[name]) for name in wanted]).sum()

    def describe(self, model: Description) -> Description:
        """Return the prescreening model's description, given that of its teacher."""
        size = round(model.pixel_sizes.preferred * CROP / PRESCREEN_CROP, 3)
        return Description(
            **model.model_dump(include={"network", "directions", "stride"}),
            options=public_options(self.recipe),
            data=model.data,
            terms=model.terms,
            outputs=tuple(name for name in model.outputs if name != "roofs"),
            pixel_sizes=PixelSizes(size, size, size),
            precision="int8",
            training=self.finish(),
        )


def _small(maps: Tensor) -> Tensor:
    """Return the maps at 3/8 of their size, where each pixel is the exact mean of its area."""
    return avg_pool2d(interpolate(maps, scale_factor=3), 8)


def _small_images(batch: Batch) -> Tensor:
    dates = [_small(255 * date).permute(0, 2, 3, 1) for date in batch.dates()]
    return torch.stack(dates, dim=1).round().byte()


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    miss = logits.new_tensor(FALSE_NEGATIVE_WEIGHT)
    areas, wanted_areas = (max_pool2d(maps, POOL_SIDE) for maps in (logits, wanted))
    by_area = cross_entropy(areas, (2 * wanted_areas - 0.5).clamp(0, 1), pos_weight=miss)
    return cross_entropy(logits, wanted, pos_weight=miss) + by_area
