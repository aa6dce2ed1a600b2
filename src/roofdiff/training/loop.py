"""Running the learner on Lightning, with progress, and a checkpoint to resume from."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from rich.progress import Progress, TimeElapsedColumn

from roofdiff._support.progress import console, say
from roofdiff.errors import RoofdiffError
from roofdiff.training.learner import Learner, precision

CHECKPOINT_SECONDS = 30


def fit(learner: Learner, checkpoint: Path, progress: bool) -> None:
    """Afterwards the learner holds the final state, whichever processes did the work."""
    _restore(learner, checkpoint)
    if learner.progress >= 1:
        return
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    devices, gpus = learner.recipe.devices, torch.cuda.device_count()
    if 0 < gpus < devices:
        raise RoofdiffError("--devices", f"there are only {gpus} GPU(s)", "Give fewer.")
    with warnings.catch_warnings():
        # Its advice on data loaders does not apply.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator="cuda" if gpus else "cpu",
            devices=devices,
            # Plain ddp would run the whole command again in each process.
            strategy="ddp_spawn" if devices > 1 else "auto",
            precision=precision(),
            max_epochs=-1,
            callbacks=[_Keeper(learner, checkpoint, progress)],
            default_root_dir=checkpoint.parent,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(
                learner, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
            )
        except SystemExit as stop:  # Lightning's answer to Ctrl-C and to SIGTERM
            raise KeyboardInterrupt from stop
    _restore(learner, checkpoint)


def _restore(learner: Learner, checkpoint: Path) -> None:
    if checkpoint.exists():
        learner.on_load_checkpoint(torch.load(checkpoint, "cpu", weights_only=True))


class _Keeper(Callback):
    """Reports each step, and saves often enough that a kill costs little."""

    def __init__(self, learner: Learner, checkpoint: Path, shown: bool) -> None:
        self.learner, self.checkpoint, self.shown = learner, checkpoint, shown
        self.saved_at, self.reported = learner.state.seconds, len(learner.state.history)
        self.bar: Progress | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.shown &= trainer.is_global_zero
        if steps := self.learner.state.steps:
            say(f"Resuming at step {steps}", self.shown)
        if self.shown:
            columns = (*Progress.get_default_columns(), TimeElapsedColumn())
            self.bar = Progress(*columns, console=console, refresh_per_second=1)
            self.task = self.bar.add_task("Training", total=1)
            self.bar.start()

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        if self._report() or self.learner.state.seconds - self.saved_at > CHECKPOINT_SECONDS:
            self._save(trainer)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._report()
        self._save(trainer)
        self.on_exception()

    def on_exception(self, *_: Any) -> None:
        if self.bar:
            self.bar.stop()

    def _save(self, trainer: Trainer) -> None:
        partial = self.checkpoint.with_suffix(".partial")
        trainer.save_checkpoint(partial, weights_only=False)
        if trainer.is_global_zero:
            partial.replace(self.checkpoint)
        self.saved_at = self.learner.state.seconds

    def _report(self) -> bool:
        """Whether there was a validation to tell of."""
        state = self.learner.state
        if self.bar:
            description = f"Step {state.steps}"
            self.bar.update(self.task, completed=self.learner.progress, description=description)
        news, self.reported = state.history[self.reported :], len(state.history)
        for row in news:
            score = f"validation F1 {100 * row['f1']:.2f} at threshold {row['threshold']}"
            say(f"Step {row['step']}: {score}", self.shown)
        return bool(news)
