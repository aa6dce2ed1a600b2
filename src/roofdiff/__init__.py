"""Two aerial images of one place in; the buildings that appeared or disappeared out."""

import os

# These are read when the libraries are first imported, here and in a cluster's workers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from roofdiff.api.compare import Comparison, compare
from roofdiff.api.demo import Demo, demo
from roofdiff.api.detect import Detection, detect
from roofdiff.api.evaluate import Scores, evaluate
from roofdiff.api.explain import explain
from roofdiff.api.export import Export, export
from roofdiff.api.inspect import inspect, inspect_dataset
from roofdiff.api.models import models
from roofdiff.errors import RoofdiffError, needs_extra
from roofdiff.reviewing import review

if TYPE_CHECKING:
    from roofdiff.reproduction.run import reproduce as reproduce
    from roofdiff.training.run import train as train

__version__ = version("roofdiff")
__all__ = [
    "Comparison",
    "Demo",
    "Detection",
    "Export",
    "RoofdiffError",
    "Scores",
    "compare",
    "demo",
    "detect",
    "evaluate",
    "explain",
    "export",
    "inspect",
    "inspect_dataset",
    "models",
    "review",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """These bring PyTorch, so they are imported on first use."""
        homes = {"train": "roofdiff.training.run", "reproduce": "roofdiff.reproduction.run"}
        if name not in homes:
            raise AttributeError(f"module 'roofdiff' has no attribute {name!r}")
        with needs_extra("train", f"roofdiff {name}"):
            return getattr(import_module(homes[name]), name)
