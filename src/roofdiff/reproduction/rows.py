"""One row of a table: trained, scored, and kept for any other table that has it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofdiff.api import evaluate as evaluation
from roofdiff.datasets.dataset import Dataset
from roofdiff.inference.model import MODEL_FILE
from roofdiff.training.data.sources import Sources
from roofdiff.training.recipe import WORDS, Recipe
from roofdiff.training.run import RECORD_FILE, run

CROP = 256  # DFANet's protocol, and the usual one on these data sets


@dataclass(frozen=True)
class Measured:
    folder: Path
    training: dict[str, Any]
    pixels: dict[str, float]

    @property
    def masks(self) -> Path:
        return self.folder / "test" / evaluation.MASKS


def data_digest(data: Dataset) -> str:
    pairs = [(split, pair) for split in data.splits for pair in data.pairs(split)]
    files = [(s, p.name, f) for s, p in pairs for f in (p.before, p.after, p.label)]
    sizes = [(split, name, file.exists() and file.stat().st_size) for split, name, file in files]
    return hashlib.sha256(repr(sizes).encode()).hexdigest()


def folder_for(recipe: Recipe, digest: str, output: Path) -> Path:
    """Named for all that decides it, so that other settings or data are never mixed in."""
    facts = json.dumps([recipe.model_dump(mode="json", exclude=WORDS), digest], sort_keys=True)
    return output / "runs" / f"{recipe.network}-{hashlib.sha256(facts.encode()).hexdigest()[:8]}"


def finished(folder: Path) -> Measured | None:
    if not (scores := folder / "test" / evaluation.RECORD).exists():
        return None
    training, scored = (json.loads(p.read_text("utf-8")) for p in (folder / RECORD_FILE, scores))
    return Measured(folder, training, scored["pixels"])


def measure(data: Dataset, recipe: Recipe, folder: Path, progress: bool) -> None:
    """Does whatever is left to do. The network's own masks are scored, as the papers do."""
    if not (folder / MODEL_FILE).exists():
        run(Sources([data.root]), recipe, folder, True, progress)
    evaluation.evaluate(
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
        progress=progress,
    )
