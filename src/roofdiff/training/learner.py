"""The Lightning module: one step of training, the budget, and the best weights so far."""

import time
from dataclasses import asdict, dataclass, field
from statistics import mean
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from roofdiff._support.parallel import usable_cores
from roofdiff.inference.description import Description
from roofdiff.training.data.corpus import Part
from roofdiff.training.data.sampling import Batch, Batches
from roofdiff.training.export.deployed import TorchPredictor
from roofdiff.training.loss import Loss, Reading
from roofdiff.training.optimiser import optimiser_for, set_rate
from roofdiff.training.recipe import Recipe
from roofdiff.training.validation import validate

DIRECTION_STEPS = 500  # after these, a new network has learned which way a change goes


@dataclass
class State:
    """How far a run has come; saved with each checkpoint."""

    steps: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)  # step, threshold, f1
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def best(self) -> dict[str, float]:
        return max(reversed(self.history), key=lambda validation: validation["f1"])


class Learner(LightningModule):
    def __init__(
        self,
        network: nn.Module,
        description: Description,
        recipe: Recipe,
        parts: list[Part],
        batches: Batches,
        tuning: bool,
    ) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.description = description
        self.recipe, self.parts, self.tuning = recipe, parts, tuning
        self.batches = batches
        self.loss = Loss.of(recipe, batches.changed_share)
        self.state = State()
        self.first_weights = self._weights() if recipe.keep else {}

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        budget = self.recipe.budget
        if budget.minutes:
            return self.state.seconds / (60 * budget.minutes)
        return self.state.steps / (
            budget.steps or (budget.epochs or 0) * self.batches.steps_per_epoch
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return optimiser_for(self.network, self.recipe)

    def train_dataloader(self) -> DataLoader[Batch]:
        self.batches.first_step, self.batches.rank = self.state.steps, self.global_rank
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        workers = min(usable_cores() // self.recipe.devices, 8) if on_gpu else 0
        return DataLoader(self.batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def on_train_start(self) -> None:
        self._take_steps()

    def _take_steps(self) -> None:
        """A budget in minutes counts the steps alone."""
        self.network.train()
        self._started = time.monotonic() - self.state.seconds

    def training_step(self, batch: Batch) -> Tensor:
        set_rate(self.trainer.optimizers[0], self.recipe, self.progress)
        reading: Reading = "new" if self.state.steps < DIRECTION_STEPS else "mostly new"
        logits = self.network(batch.before, batch.after).float()
        return self.loss(logits, batch, "either" if self.tuning else reading)

    def on_train_batch_end(self, *_: Any) -> None:
        state, validations = self.state, self.recipe.validations
        state.steps += 1
        # All processes go by the first one's clock, or they would stop at different steps.
        state.seconds = self.trainer.strategy.broadcast(time.monotonic() - self._started)
        if validations == "epoch":
            due = state.steps / self.batches.steps_per_epoch
        else:
            due = self.progress * validations
        if self.progress >= 1 or due >= len(state.history) + 1:
            self._validate()
            self._take_steps()
        self.trainer.should_stop = self.progress >= 1

    def _validate(self) -> None:
        trained = self._weights()
        # Part of the way back to the start keeps what a few labels would make it forget.
        blended = trained | {
            name: trained[name].lerp(first, self.recipe.keep)
            for name, first in self.first_weights.items()
            if first.is_floating_point()
        }
        self.network.eval().load_state_dict(blended)
        threshold, scores = validate(
            TorchPredictor(self.network, self.description), self.parts, self.recipe.thresholds
        )
        self.network.load_state_dict(trained)
        self.state.history.append(
            {"step": self.state.steps, "threshold": threshold, "f1": mean(scores)}
        )
        if self.state.best is self.state.history[-1]:
            self.state.best_weights = blended

    def _weights(self) -> dict[str, Tensor]:
        return {
            name: value.to("cpu", copy=True) for name, value in self.network.state_dict().items()
        }

    def finish(self) -> Description:
        """Put the best weights back into the network, and describe the run."""
        state = self.state
        self.network.cpu().eval().load_state_dict(state.best_weights)
        training = self.description.training | {
            "steps": state.steps,
            "minutes": round(state.seconds / 60, 1),
            "precision": precision(),
            "best_step": state.best["step"],
            "history": state.history,
        }
        return self.description.model_copy(
            update={"threshold": state.best["threshold"], "training": training}
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state"] = asdict(self.state)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.state = State(**checkpoint["state"])


def precision() -> Any:
    """bfloat16 only where hardware has it: emulated, it is slower than float32."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"
