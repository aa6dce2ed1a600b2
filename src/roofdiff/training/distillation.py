"""Training a first look: a copy of the model learns to find, on small images, what it finds."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import interpolate, max_pool2d

from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.description import GRAPH_OUTPUTS, Description
from roofdiff.networks.contract import logits_of
from roofdiff.training.data.sampling import Batch, Batches
from roofdiff.training.hardware import Hardware
from roofdiff.training.learner import Budgeted
from roofdiff.training.recipe import Budget, Recipe

CROP, SMALL = 256, 96  # pixels a side, as the model sees a crop and as the look does
AREA = 8  # the look is also scored on squares of this many pixels, where a shed counts as a hall
MISS = 3  # how much more a miss costs than a false candidate


def look_recipe(recipe: Recipe) -> Recipe:
    """The model's own data and synthetic pairs, in larger crops and with a budget of its own."""
    budget = Budget(steps=recipe.look_steps)
    changes = {"budget": budget, "crop": CROP, "seed": recipe.seed + 1}
    return recipe.finishing().model_copy(update=changes)


class LookLearner(Budgeted):
    def __init__(self, teacher: nn.Module, batches: Batches, hardware: Hardware) -> None:
        super().__init__(copy.deepcopy(teacher), batches, hardware)
        self.teacher = copy.deepcopy(teacher).eval().requires_grad_(False)

    def loss_of(self, batch: Batch) -> Tensor:
        dates = batch.dates()
        with torch.no_grad():
            taught = logits_of(self.teacher, *dates)
        outputs = logits_of(self.network, *map(_shrunk, dates))
        losses = {
            name: _loss(outputs[name].float(), taught[name].float())
            for name in GRAPH_OUTPUTS
            if name in outputs
        }
        # Roofs help it to learn, but it is never asked for them.
        return sum((0.2 * loss for loss in losses.values()), start=0.8 * losses["change"])

    def after_step(self) -> None:
        if self.progress >= 1:
            self.state.best_weights = self.weights()

    def describe(self, model: Description) -> Description:
        """The description of the finished look, given that of its teacher."""
        size = round(model.pixel_sizes.preferred * CROP / SMALL, 3)
        return Description(
            **model.model_dump(include={"network", "options", "directions", "stride"}),
            data=model.data,
            terms=model.terms,
            outputs=tuple(name for name in model.outputs if name != "roofs"),
            pixel_sizes=PixelSizes(size, size, size),
            training=self.finish(),
        )


def _loss(logits: Tensor, taught: Tensor) -> Tensor:
    wanted, miss = _shrunk(taught.sigmoid()), logits.new_tensor(MISS)
    areas, wanted_areas = (max_pool2d(maps, AREA) for maps in (logits, wanted))
    by_area = cross_entropy(areas, (2 * wanted_areas - 0.5).clamp(0, 1), pos_weight=miss)
    return cross_entropy(logits, wanted, pos_weight=miss) + by_area


def _shrunk(maps: Tensor) -> Tensor:
    small: Tensor = interpolate(maps, (SMALL, SMALL), mode="area")
    return small
