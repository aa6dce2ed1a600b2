"""Distilling a model into a prescreening network that runs on downsampled images."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import interpolate, max_pool2d

from roofdiff.geo.layout import PixelSizes
from roofdiff.imagery.pixels import shrunk
from roofdiff.inference.description import Description
from roofdiff.inference.model import Model
from roofdiff.networks.contract import logits_of
from roofdiff.networks.registry import build
from roofdiff.networks.roofnet import RoofNet
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batches
from roofdiff.training.distillation import taught
from roofdiff.training.hardware import Hardware
from roofdiff.training.initialisation import public_options
from roofdiff.training.learner import Budgeted
from roofdiff.training.pruning import PRUNING_BATCHES, is_narrower, prune
from roofdiff.training.recipe import Budget, Recipe

CROP, PRESCREEN_CROP = 256, 96  # a crop's side in pixels, for the teacher and for the student
POOL_SIDE = 8  # pixels; the loss also uses max-pooled maps, so that small buildings count more
FALSE_NEGATIVE_WEIGHT = 3  # the cost of a false negative, relative to a false positive
# Making a batch costs twice as much as training on it, so each is reused, rotated if allowed.
USES_PER_BATCH, REUSE_GAP = 3, 20  # uses of each batch; new batches between two uses

Lesson = dict[str, Tensor]  # one downsampled batch: "before", "after", and the teacher's outputs


class PrescreenBatches(Batches):
    """Downsampled crops of the training data, with the teacher's predictions as targets."""

    def __init__(self, subsets: list[Subset], recipe: Recipe, cache: Cache, teacher: Model) -> None:
        budget = Budget(steps=recipe.look_steps)
        options = recipe.options | recipe.look_options
        options.pop("reads_layer", None)
        changes = {"budget": budget, "crop": CROP, "seed": recipe.seed + 1, "options": options}
        super().__init__(subsets, recipe.finishing().model_copy(update=changes), cache)
        self.teacher, self._recent = teacher, dict[int, Lesson]()

    def lesson(self, step: int) -> Lesson:
        newest, reuse = divmod(step, USES_PER_BATCH)
        number = abs(newest - reuse * REUSE_GAP)
        self._recent = {
            n: v for n, v in self._recent.items() if n > newest - USES_PER_BATCH * REUSE_GAP
        }
        if number not in self._recent:
            self._recent[number] = self._made(number)
        turns = reuse if self.recipe.turns == "any" else 0
        return {name: maps.rot90(turns, (2, 3)) for name, maps in self._recent[number].items()}

    def _made(self, number: int) -> Lesson:
        batch, size = self.batch(number), (PRESCREEN_CROP, PRESCREEN_CROP)
        small = np.array([[shrunk(date, size) for date in crop] for crop in batch.images.numpy()])
        before, after = batch._replace(images=torch.from_numpy(small)).dates()
        found = taught(self.teacher, batch)
        wanted = {name: interpolate(maps, size, mode="area") for name, maps in found.items()}
        return wanted | {"before": before, "after": after}


class PrescreenLearner(Budgeted):
    def __init__(self, network: nn.Module, lessons: PrescreenBatches, hardware: Hardware) -> None:
        student = copy.deepcopy(network)
        if isinstance(student, RoofNet):
            student.layer = None
            if is_narrower(narrow := build("roofnet", False, lessons.recipe.options), student):
                first = (
                    lessons.lesson(USES_PER_BATCH * number) for number in range(PRUNING_BATCHES)
                )
                prune(student, narrow, [(one["before"], one["after"]) for one in first])
                student = narrow
        super().__init__(student, lessons, hardware)

    def loss_of(self, lesson: Lesson) -> Tensor:
        logits = logits_of(self.network, lesson["before"], lesson["after"])
        # Prescreening never uses the roof output, but training on it helps.
        outputs = [name for name in lesson if name in logits]
        return torch.stack([_loss(logits[name].float(), lesson[name]) for name in outputs]).sum()

    def after_step(self) -> None:
        if self.progress >= 1:
            self.state.best_weights = self.weights()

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
            training=self.finish(),
        )


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    miss = logits.new_tensor(FALSE_NEGATIVE_WEIGHT)
    areas, wanted_areas = (max_pool2d(maps, POOL_SIDE) for maps in (logits, wanted))
    by_area = cross_entropy(areas, (2 * wanted_areas - 0.5).clamp(0, 1), pos_weight=miss)
    return cross_entropy(logits, wanted, pos_weight=miss) + by_area
