"""The Lightning modules: a step of training, the budget, and the best weights so far."""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn.utils import get_total_norm
from torch.utils.data import DataLoader

from roofdiff._support.parallel import threads_each, usable_cores
from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import Description
from roofdiff.networks.contract import Outputs, named
from roofdiff.training.data.corpus import Subset
from roofdiff.training.data.sampling import Batch, Batches
from roofdiff.training.distillation import imitation_loss
from roofdiff.training.export.deployed import TorchPredictor
from roofdiff.training.hardware import Hardware
from roofdiff.training.initialisation import custom_loss
from roofdiff.training.loss import Loss, Reading, in_float32
from roofdiff.training.optimiser import optimiser_for, set_rate
from roofdiff.training.validation import Validation, pixel_f1, validation_score

DIRECTION_STEPS = 500  # steps for which training from scratch reads untyped change as new
LOSS_STEPS = 10  # the loss is recorded as a mean over this many
MIN_STEPS_APART = 10  # between validations, which take longer than a few steps do
MAX_WORKERS = 16  # data loader workers for one GPU


@dataclass
class State:
    """How far a run has come; saved with each checkpoint."""

    steps: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)  # step, threshold, f1, merit
    losses: list[dict[str, float]] = field(default_factory=list)  # step, loss, seconds
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def best(self) -> dict[str, float]:
        return max(reversed(self.history), key=lambda validation: validation["merit"])


class Budgeted(LightningModule):
    """Trains a network on a stream of batches until its recipe's budget is spent."""

    def __init__(self, network: nn.Module, batches: Batches, hardware: Hardware) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.batches, self.recipe, self.hardware = batches, batches.recipe, hardware
        self.state, self._recent = State(), list[Tensor]()

    def loss_of(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def after_step(self) -> None:
        """Update the state's best weights: by default, the last. This time is not in the budget."""
        if self.progress >= 1:
            self.state.best_weights = self.weights()

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        budget = self.recipe.budget
        if budget.minutes:
            return self.state.seconds / (60 * budget.minutes)
        steps = budget.steps or (budget.epochs or 0) * self.batches.steps_per_epoch
        return self.state.steps / steps

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return optimiser_for(self.network, self.recipe, self.hardware.dtype)

    def train_dataloader(self) -> DataLoader[Batch]:
        self.batches.first_step, self.batches.rank = self.state.steps, self.global_rank
        on_gpu = self.hardware.device == "cuda"
        workers = min(usable_cores() // self.recipe.devices, MAX_WORKERS) if on_gpu else 0
        return DataLoader(self.batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def on_train_start(self) -> None:
        torch.set_num_threads(threads_each(self.recipe.devices, self.hardware.threads))
        self.network.train()
        self._started = time.monotonic() - self.state.seconds

    def training_step(self, batch: Batch) -> Tensor:
        set_rate(self.trainer.optimizers[0], self.recipe, self.progress)
        self._recent.append((loss := self.loss_of(batch)).detach())
        self._require_finite([loss], "The loss")
        return loss

    def _require_finite(self, tensors: Iterable[Tensor], subject: str) -> None:
        """Stop before a checkpoint can save a broken network."""
        if not get_total_norm(one for one in tensors if one.is_floating_point()).isfinite():
            cause = f"is not finite at step {self.state.steps + 1}, in {self.hardware.precision}"
            fix = (
                "Lower the recipe's learning rate, or check your network and loss. "
                "The last checkpoint is kept."
            )
            raise RoofdiffError(subject, cause, fix)

    def on_train_batch_end(self, *_: Any) -> None:
        self._require_finite(self.network.state_dict().values(), "A weight of the network")
        self.state.steps += 1
        # All processes go by the first one's clock, or they would stop at different steps.
        self.state.seconds = self.trainer.strategy.broadcast(time.monotonic() - self._started)
        validations = len(self.state.history)
        self.after_step()
        due = self.state.steps % LOSS_STEPS == 0 or self.progress >= 1
        if due or len(self.state.history) > validations:
            facts = {"step": self.state.steps, "seconds": round(self.state.seconds, 1)}
            self.state.losses.append(facts | {"loss": torch.stack(self._recent).mean().item()})
            self._recent.clear()
        self._started = time.monotonic() - self.state.seconds
        self.trainer.should_stop = self.progress >= 1

    def weights(self) -> dict[str, Tensor]:
        return {k: value.to("cpu", copy=True) for k, value in self.network.state_dict().items()}

    def finish(self) -> dict[str, Any]:
        """Put the best weights back into the network, and return facts about the run."""
        self.network.cpu().eval().load_state_dict(self.state.best_weights)
        return {
            "steps": self.state.steps,
            "minutes": round(self.state.seconds / 60, 1),
            "precision": self.hardware.precision,
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state"] = asdict(self.state)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.state = State(**checkpoint["state"])


class Learner(Budgeted):
    """Learns from labels and from any teacher, and keeps the weights that validate best."""

    def __init__(
        self,
        network: nn.Module,
        description: Description,
        subsets: list[Subset],
        batches: Batches,
        hardware: Hardware,
        tuning: bool,
        teacher: nn.Module | None = None,
    ) -> None:
        super().__init__(network, batches, hardware)
        self.description, self.subsets, self.tuning = description, subsets, tuning
        self.teacher = teacher
        self.loss = Loss.of(self.recipe, batches.changed_share)
        self.first_weights = self.weights() if self.recipe.keep else {}
        self.validated: Validation | None = None  # of the best weights, if this process made it

    def loss_of(self, batch: Batch) -> Tensor:
        outputs = self.network(*batch.inputs())
        loss = self._against_labels(outputs, batch)
        if self.teacher is None:
            return loss
        wanted = named(self.teacher(*batch.inputs()), self.teacher)
        return loss + self.recipe.distil * imitation_loss(named(outputs, self.network), wanted)

    def _against_labels(self, outputs: Outputs, batch: Batch) -> Tensor:
        if custom := custom_loss(self.network, self.recipe):
            return in_float32(custom, outputs, batch.changed, batch.weight)
        reading: Reading = "new" if self.state.steps < DIRECTION_STEPS else "mostly new"
        return self.loss(named(outputs, self.network), batch, "either" if self.tuning else reading)

    def after_step(self) -> None:
        if (validations := self.recipe.validations) == "epoch":
            due = self.state.steps / self.batches.steps_per_epoch
        else:
            due = self.progress * validations
        history = self.state.history
        since = self.state.steps - (history[-1]["step"] if history else 0)
        spaced = validations == "epoch" or since >= MIN_STEPS_APART
        if self.progress >= 1 or (due >= len(history) + 1 and spaced):
            self._validate()

    def _validate(self) -> None:
        trained, state = self.weights(), self.state
        # Blend in the initial weights, so that fine-tuning on few labels forgets less.
        blended = trained | {
            name: trained[name].lerp(first, self.recipe.keep)
            for name, first in self.first_weights.items()
            if first.is_floating_point()
        }
        self.network.eval().load_state_dict(blended)
        validation = Validation.of(TorchPredictor(self.network, self.description), self.subsets)
        self.network.train().load_state_dict(trained)
        scores = validation.scores(rules := validation.best_rules(self.recipe))
        facts = {"f1": pixel_f1(scores), "merit": validation_score(scores, self.recipe)}
        state.history.append({"step": state.steps, "threshold": rules.threshold} | facts)
        if state.best is state.history[-1]:
            state.best_weights, self.validated = blended, validation

    def finish(self) -> dict[str, Any]:
        return super().finish() | {
            "best_step": self.state.best["step"],
            "history": self.state.history,
        }
