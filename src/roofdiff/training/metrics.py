"""Watching a run: its loss and scores in metrics.csv, in TensorBoard and as a plot."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from lightning.fabric.loggers.csv_logs import CSVLogger
from lightning.fabric.loggers.logger import Logger
from lightning.fabric.loggers.tensorboard import TensorBoardLogger

from roofdiff._support.workspace import Workspace
from roofdiff.errors import RoofdiffError
from roofdiff.training.learner import State

METRICS, PLOT, BOARD = "metrics.csv", "metrics.png", "tensorboard"


def reserve(space: Workspace) -> None:
    """Raise if the folder has metrics that no run wrote; otherwise mark them as this run's."""
    mark = space.scratch / "metrics"
    for name in (METRICS, BOARD):
        if (space.folder / name).exists() and not (mark.exists() or space.earlier()):
            cause = f"holds {name}, which no run in this folder wrote"
            raise RoofdiffError(space.folder, cause, "Move it away, or choose another folder.")
    mark.touch()


class Metrics:
    """Logs losses and scores, after deleting old logs. A resumed run logs earlier rows again."""

    def __init__(self, folder: Path) -> None:
        (folder / METRICS).unlink(missing_ok=True)
        shutil.rmtree(folder / BOARD, ignore_errors=True)
        self.loggers: list[Logger] = [CSVLogger(folder, name="", version="")]
        if find_spec("tensorboard"):
            self.loggers.append(TensorBoardLogger(folder, BOARD, version=""))
        self.logged = 0

    def update(self, state: State) -> None:
        scores = {
            row["step"]: {"val_f1": row["f1"], "val_merit": row["merit"]} for row in state.history
        }
        rows, self.logged = state.losses[self.logged :], len(state.losses)
        for logger in self.loggers if rows else ():
            for row in rows:
                logger.log_metrics(row | scores.get(row["step"], {}), int(row["step"]))
            logger.save()

    def close(self) -> None:
        for logger in self.loggers:
            logger.finalize("success")
