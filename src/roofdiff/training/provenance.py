"""What a model card needs to know about a run: its terms, data, start and libraries."""

import hashlib
import platform
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import onnxruntime

from roofdiff.geo.locations import short_name
from roofdiff.inference.description import Description
from roofdiff.inference.model import Model
from roofdiff.networks.registry import takes_pretrained
from roofdiff.training.data.corpus import Subset
from roofdiff.training.hardware import Hardware
from roofdiff.training.recipe import Recipe

LIBRARIES = "roofdiff", "torch", "torchvision", "timm", "lightning", "onnx", "numpy"


def terms_of(recipe: Recipe, subsets: list[Subset], parent: Description | None) -> str:
    """Return the recipe's terms, those of any data that they do not cover, and the parent's."""

    def covered(subset: Subset) -> bool:
        return bool(recipe.terms) and (not recipe.folders or subset.folder in recipe.folders)

    terms = recipe.terms
    if others := ", ".join(s.name for s in subsets if s.train and not covered(s)):
        terms = f"The terms of its training data ({others}) apply. {terms}".strip()
    if parent is None or parent.terms in terms:
        return terms
    if terms in parent.terms:
        return parent.terms
    return f'{terms} The terms of the model that it started from also apply: "{parent.terms}"'


def provenance(
    recipe: Recipe, subsets: list[Subset], parent: Model | None, hardware: Hardware
) -> dict[str, Any]:
    """Return facts for the `training` record of a model's description."""
    datasets: list[dict[str, Any]] = [
        {"name": s.name, "train": len(s.train), "val": len(s.val), "sha256": _data_hash(s)}
        for s in subsets
    ]
    versions = {name: version(name) for name in LIBRARIES} | {
        "onnxruntime": onnxruntime.__version__,  # its GPU build has another package name
        "python": platform.python_version(),
    }
    return {
        "initial_weights": _initial_weights(recipe, parent),
        "device": hardware.device,
        "threads": hardware.threads,
        "datasets": datasets,
        "data_sha256": _hash(one["sha256"] for one in datasets),
        "versions": versions,
    }


def _initial_weights(recipe: Recipe, parent: Model | None) -> str:
    if parent:
        return f"the model {short_name(parent.name)}, with SHA-256 {parent.sha256}"
    if recipe.pretrained and takes_pretrained(recipe.network):
        return "a pretrained encoder (ImageNet, in the built-in networks), which has its own terms"
    return "random" if takes_pretrained(recipe.network) else "as the network's code sets them"


def _data_hash(subset: Subset) -> str:
    splits = {"train": subset.train, "val": subset.val}
    return _hash(f"{split} {pair.digest}" for split, pairs in splits.items() for pair in pairs)


def _hash(parts: Iterable[str]) -> str:
    """Return a hash that does not depend on the order of the parts."""
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()
