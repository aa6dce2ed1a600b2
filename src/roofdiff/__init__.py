"""Two aerial images of one place in; the buildings that appeared or disappeared out."""

import os

# These are read when the libraries are first imported, here and in a cluster's workers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from roofdiff.catalogue import models
from roofdiff.demonstration import Demo, demo
from roofdiff.detection import Detection, detect
from roofdiff.errors import RoofdiffError, needs_extra
from roofdiff.evaluation import Scores, evaluate
from roofdiff.inspection import inspect

if TYPE_CHECKING:
    from roofdiff.training.run import train as train

__version__ = version("roofdiff")
__all__ = [
    "Demo",
    "Detection",
    "RoofdiffError",
    "Scores",
    "demo",
    "detect",
    "evaluate",
    "inspect",
    "models",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """`train` brings PyTorch, so it is imported on first use."""
        if name != "train":
            raise AttributeError(f"module 'roofdiff' has no attribute {name!r}")
        with needs_extra("train", "roofdiff train"):
            from roofdiff.training.run import train
        return train
