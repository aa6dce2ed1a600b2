"""Running the learner on Lightning, with progress, and a checkpoint to resume from."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from roofdiff._support.reporting import Reporter
from roofdiff.training.learner import Budgeted
from roofdiff.training.metrics import Metrics

CHECKPOINT_SECONDS = 30


def fit(
    learner: Budgeted, checkpoint: Path, title: str, reporter: Reporter, logs: Path | None = None
) -> None:
    """Train to the end of the budget, from any checkpoint. Metrics go into the folder `logs`."""
    _restore(learner, checkpoint)
    if learner.progress >= 1:
        return
    devices = learner.recipe.devices
    checkpointer = _Checkpointer(learner, checkpoint, title, reporter)
    watchers = [_MetricsLogger(learner, logs)] if logs else []
    with _quiet(), checkpointer.open_stage:
        trainer = Trainer(
            accelerator=learner.hardware.device,
            devices=devices,
            # Plain ddp would run the whole command again in each process.
            strategy="ddp_spawn" if devices > 1 else "auto",
            precision=learner.hardware.precision,
            max_epochs=-1,
            callbacks=[checkpointer, *watchers],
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
        except SystemExit as stop:  # Lightning raises this on Ctrl-C and on SIGTERM
            raise KeyboardInterrupt from stop
    _restore(learner, checkpoint)  # other processes may have done the work


def _restore(learner: Budgeted, checkpoint: Path) -> None:
    if checkpoint.exists():
        learner.on_load_checkpoint(torch.load(checkpoint, "cpu", weights_only=True))


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Lightning's notices and data loader advice, which users cannot act on."""
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


class _MetricsLogger(Callback):
    def __init__(self, learner: Budgeted, folder: Path) -> None:
        self.learner, self.folder = learner, folder
        self.metrics: Metrics | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.metrics = Metrics(self.folder) if trainer.is_global_zero else None

    def on_train_batch_start(self, *_: Any) -> None:
        if self.metrics:
            self.metrics.update(self.learner.state)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.metrics:
            self.metrics.update(self.learner.state)
            self.metrics.close()


class _Checkpointer(Callback):
    """Reports progress, and saves a checkpoint periodically and after each validation."""

    def __init__(self, learner: Budgeted, checkpoint: Path, title: str, reporter: Reporter) -> None:
        self.learner, self.checkpoint = learner, checkpoint
        self.title, self.reporter, self.open_stage = title, reporter, ExitStack()
        self.saved_at, self.reported = learner.state.seconds, len(learner.state.history)
        self.tenth = int(10 * learner.progress)  # of the budget, at the last report of the loss

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.is_global_zero:
            self.reporter = Reporter()
        if steps := self.learner.state.steps:
            self.reporter.note(f"Resuming at step {steps}")
        self.advance = self.open_stage.enter_context(self.reporter.stage(self.title, 1))

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        state = self.learner.state
        validated = len(state.history) > self.reported
        if validated or state.seconds - self.saved_at > CHECKPOINT_SECONDS:
            self._save(trainer)
        self._report()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save(trainer)
        self._report()
        self.open_stage.close()

    def _save(self, trainer: Trainer) -> None:
        partial = self.checkpoint.with_suffix(".partial")
        trainer.save_checkpoint(partial, weights_only=False)
        if trainer.is_global_zero:
            partial.replace(self.checkpoint)
        self.saved_at = self.learner.state.seconds

    def _report(self) -> None:
        history = self.learner.state.history
        self.advance(min(self.learner.progress, 1))
        losses = self.learner.state.losses
        if losses and (tenth := int(10 * self.learner.progress)) > self.tenth:
            self.tenth = tenth
            self.reporter.note("Step {step}: loss {loss:.4f}".format(**losses[-1]))
        news, self.reported = history[self.reported :], len(history)
        for row in news:
            score = f"validation pixel F1 {row['f1']:.2%} at threshold {row['threshold']}"
            self.reporter.note(f"Step {row['step']}: {score}; validation score {row['merit']:.2%}")
