"""Training and scoring one row of a table. Other tables with that row reuse the result."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofdiff._support.reporting import Reporter
from roofdiff.api.evaluate import MASKS, RECORD, evaluate
from roofdiff.datasets.dataset import Dataset
from roofdiff.networks.registry import NETWORKS, code_digest
from roofdiff.training.data.sources import Sources
from roofdiff.training.recipe import DESCRIPTIVE, Recipe
from roofdiff.training.run import RECORD_FILE, run

CROP = 256  # DFANet's protocol, and the usual one on these data sets


@dataclass(frozen=True)
class Measured:
    folder: Path
    training: dict[str, Any]
    pixels: dict[str, float]

    @property
    def masks(self) -> Path:
        return self.folder / "test" / MASKS


def data_digest(data: Dataset) -> str:
    pairs = [(split, pair) for split in data.splits for pair in data.pairs(split)]
    files = [(s, p.name, f) for s, p in pairs for f in (p.before, p.after, p.label)]
    sizes = [(split, name, file.exists() and file.stat().st_size) for split, name, file in files]
    return hashlib.sha256(repr(sizes).encode()).hexdigest()


def folder_for(recipe: Recipe, digest: str, output: Path) -> Path:
    """Return a row's folder, whose name is a hash of its recipe, data and the user's code."""
    name = recipe.network.rpartition(":")[2]
    settings = recipe.model_dump(mode="json", exclude=DESCRIPTIVE)
    if recipe.network not in NETWORKS:
        settings["network"] = name, code_digest(recipe.network, recipe.options)
    facts = json.dumps([settings, digest, "float32"], sort_keys=True)
    return output / "runs" / f"{name}-{hashlib.sha256(facts.encode()).hexdigest()[:8]}"


def finished(folder: Path) -> Measured | None:
    if not (scores := folder / "test" / RECORD).exists():
        return None
    training, scored = (json.loads(p.read_text("utf-8")) for p in (folder / RECORD_FILE, scores))
    return Measured(folder, training, scored["pixels"])


def measure(data: Dataset, recipe: Recipe, folder: Path, reporter: Reporter) -> None:
    """Train the row unless it is trained, and score raw masks from float32, as the papers do."""
    if not (folder / RECORD_FILE).exists():
        run(Sources([data.root]), recipe, folder, True, reporter, int8=False)
    evaluate(
        data.root,
        model=folder,
        split_by=recipe.split_by,
        ignore=recipe.ignore,
        crop=CROP,
        pixel_size=recipe.pixel_size,
        min_area=0,
        square=False,
        register=False,
        output=folder / "test",
        overwrite=True,
        progress=reporter,
    )
