"""The Lightning module: one step of training, the budget, and the best weights so far."""

import time
from dataclasses import asdict, dataclass, field
from statistics import mean
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from roofdiff.inference.description import Description
from roofdiff.parallel import usable_cores
from roofdiff.training.corpus import Part
from roofdiff.training.deployed import TorchPredictor
from roofdiff.training.loss import change_loss
from roofdiff.training.optimiser import Muon
from roofdiff.training.recipe import Recipe
from roofdiff.training.sampling import Batch, Batches
from roofdiff.training.validation import THRESHOLDS, validate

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
        tuning: bool,
    ) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.description = description
        self.recipe, self.parts, self.tuning = recipe, parts, tuning
        self.batches = Batches(parts, recipe)
        self.optimiser = Muon(network, recipe)
        self.state = State()

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        budget = self.recipe.budget
        if budget.minutes:
            return self.state.seconds / (60 * budget.minutes)
        return self.state.steps / (
            budget.steps or (budget.epochs or 0) * self.batches.steps_per_epoch
        )

    def configure_optimizers(self) -> Muon:
        return self.optimiser

    def train_dataloader(self) -> DataLoader[Batch]:
        self.batches.first_step = self.state.steps
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        workers = min(usable_cores() - 1, 8) if on_gpu else 0
        return DataLoader(self.batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def on_train_start(self) -> None:
        self._start_clock()

    def _start_clock(self) -> None:
        """A budget in minutes counts the steps alone."""
        self._started = time.monotonic() - self.state.seconds

    def training_step(self, batch: Batch) -> Tensor:
        self.optimiser.advance(self.progress)
        logits = self.network(batch.before, batch.after).float()
        knows_direction = self.tuning or self.state.steps >= DIRECTION_STEPS
        return change_loss(logits, batch.label, batch.known, knows_direction)

    def on_train_batch_end(self, *_: Any) -> None:
        self.state.steps += 1
        self.state.seconds = time.monotonic() - self._started
        if (
            self.progress >= 1
            or self.progress * self.recipe.validations >= len(self.state.history) + 1
        ):
            self._validate()
            self._start_clock()
        self.trainer.should_stop = self.progress >= 1

    def _validate(self) -> None:
        self.network.eval()
        threshold, scores = validate(
            TorchPredictor(self.network, self.description), self.parts, THRESHOLDS
        )
        self.network.train()
        self.state.history.append(
            {"step": self.state.steps, "threshold": threshold, "f1": mean(scores)}
        )
        if self.state.best is self.state.history[-1]:
            weights = self.network.state_dict().items()
            self.state.best_weights = {name: value.to("cpu", copy=True) for name, value in weights}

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
