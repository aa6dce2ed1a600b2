"""Running the learner on Lightning, with progress, and a checkpoint to resume from."""

import logging
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from rich.progress import Progress, TimeElapsedColumn

from roofdiff.progress import console, say
from roofdiff.training.learner import Learner, precision

CHECKPOINT_SECONDS = 30


def fit(learner: Learner, checkpoint: Path, progress: bool) -> None:
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with (
        Progress(*columns, console=console, disable=not progress, refresh_per_second=1) as bar,
        warnings.catch_warnings(),
    ):
        # Its advice on data loaders does not apply.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=1,
            precision=precision(),
            max_epochs=-1,
            callbacks=[_Keeper(learner, checkpoint, bar)],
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


class _Keeper(Callback):
    """Reports each step, and saves often enough that a kill costs little."""

    def __init__(self, learner: Learner, checkpoint: Path, bar: Progress) -> None:
        self.learner, self.checkpoint, self.bar = learner, checkpoint, bar
        self.task = bar.add_task("Training", total=1)
        self.saved_at = time.monotonic()
        self.reported = 0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if steps := self.learner.state.steps:
            say(f"Resuming at step {steps}", not self.bar.disable)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        if self._report() or time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
            partial = self.checkpoint.with_suffix(".partial")
            trainer.save_checkpoint(partial, weights_only=False)
            partial.replace(self.checkpoint)
            self.saved_at = time.monotonic()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._report()

    def _report(self) -> bool:
        """Whether there was a validation to tell of."""
        state = self.learner.state
        self.bar.update(
            self.task, completed=self.learner.progress, description=f"Step {state.steps}"
        )
        news, self.reported = state.history[self.reported :], len(state.history)
        for row in news:
            score = f"validation F1 {100 * row['f1']:.2f} at threshold {row['threshold']}"
            say(f"Step {row['step']}: {score}", not self.bar.disable)
        return bool(news)
