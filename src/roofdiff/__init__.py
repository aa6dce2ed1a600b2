"""Building change detection in aerial and satellite imagery."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from roofdiff.errors import CancelledError, RoofdiffError, needs_extra

# ONNX Runtime reads this when it is first imported, here and in a cluster's workers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from roofdiff._support.reporting import Event, Reporter
    from roofdiff.api.compare import Comparison, compare
    from roofdiff.api.demo import Demo, demo
    from roofdiff.api.detect import detect
    from roofdiff.api.evaluate import Scores, evaluate
    from roofdiff.api.explain import explain
    from roofdiff.api.export import Export, export
    from roofdiff.api.footprints import footprints
    from roofdiff.api.inspect import inspect, inspect_dataset
    from roofdiff.api.label import label as label
    from roofdiff.api.models import models
    from roofdiff.api.predict import Predicted, predict
    from roofdiff.api.reproduce import reproduce as reproduce
    from roofdiff.api.results import Detection, Footprints
    from roofdiff.api.review import review
    from roofdiff.api.train import train as train

    __version__: str

# Without `label`, `train` and `reproduce`, so that `from roofdiff import *` needs no PyTorch.
__all__ = [
    "CancelledError",
    "Comparison",
    "Demo",
    "Detection",
    "Event",
    "Export",
    "Footprints",
    "Predicted",
    "Reporter",
    "RoofdiffError",
    "Scores",
    "compare",
    "demo",
    "detect",
    "evaluate",
    "explain",
    "export",
    "footprints",
    "inspect",
    "inspect_dataset",
    "models",
    "predict",
    "review",
]

# The module of each name that is not `api.NAME`.
_HOMES = {
    "Comparison": "api.compare",
    "Demo": "api.demo",
    "Detection": "api.results",
    "Event": "_support.reporting",
    "Export": "api.export",
    "Footprints": "api.results",
    "Predicted": "api.predict",
    "Reporter": "_support.reporting",
    "Scores": "api.evaluate",
    "inspect_dataset": "api.inspect",
}
_NEED_PYTORCH = "label", "reproduce", "train"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Each name is imported on first use, so that importing roofdiff is quick and inert."""
        if name == "__version__":
            return import_module("importlib.metadata").version("roofdiff")
        module = f"roofdiff.{_HOMES.get(name, f'api.{name}')}"
        if name in _NEED_PYTORCH:
            # OpenMP reads this as PyTorch is imported. By default its waiting threads spin, which
            # makes training several times slower as soon as another program takes a core.
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
            with needs_extra("train", f"roofdiff {name}"):
                return getattr(import_module(module), name)
        if name in __all__:
            return getattr(import_module(module), name)
        raise AttributeError(f"module 'roofdiff' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
