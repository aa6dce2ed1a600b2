"""A model's card: Markdown that is made from the model file alone."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from roofdiff._support.markdown import escaped, printable
from roofdiff.inference.description import Description
from roofdiff.inference.model import Model

CARD_FILE = "README.md"
CARD_MARK = "<!-- roofdiff train wrote this card, and replaces it when it overwrites the model. -->"
# Hugging Face reads the YAML as the card's metadata.
FRONT_MATTER = (
    f"---\nlibrary_name: roofdiff\npipeline_tag: image-segmentation\n---\n{CARD_MARK}\n\n"
)


def model_card(model: Model) -> str:
    """Return the card. It leaves out the sections for which an older model has no record."""
    facts, training = model.description, model.description.training
    sections = {
        "Licence": [escaped(facts.terms)] if facts.terms else [],
        "Validation scores": _scores(facts),
        "Known failures": _bullets(facts.known_failures),
        "Training data": [*_bullets(facts.data), *_datasets(training)],
        "Training": _training(training),
        "Library versions": _bullets(f"{k} {v}" for k, v in training.get("versions", {}).items()),
        "Recipe": _recipe(training.get("recipe", {})),
    }
    blocks = [f"# Building change detection: {escaped(facts.network)}", *_introduction(model)]
    for title, paragraphs in sections.items():
        blocks += [f"## {title}", *paragraphs] if paragraphs else []
    return "\n\n".join(blocks) + "\n"


def _introduction(model: Model) -> list[str]:
    facts, sizes = model.description, model.description.pixel_sizes
    return [
        f"This roofdiff model finds {' and '.join(facts.directions)} buildings in two RGB images.",
        "```sh\nroofdiff detect before.tif after.tif -o changes/ --model FOLDER_OR_ADDRESS\n```",
        *_bullets(
            [
                f"Resolution: {sizes.finest:g} to {sizes.coarsest:g} m/pixel; others are resampled",
                f"Number format: {facts.precision}",
                f"Threshold: {facts.threshold}",
                f"SHA-256 of model.onnx: {model.sha256}",
            ]
        ),
    ]


def _scores(facts: Description) -> list[str]:
    def row(score: dict[str, Any]) -> list[object]:
        has_change = score.get("has_change", True)
        f1 = [score.get(key, {}).get(facts.precision) for key in ("f1", "building_f1")]
        shown = [f"{100 * one:.1f}" if has_change and one is not None else "" for one in f1]
        name = score["data"] + " (roofs)" * (score.get("target") == "roofs")
        false_positives = score.get("false_buildings", {}).get(facts.precision, "")
        return [name, score["pairs"], *shown, false_positives]

    if not facts.scores:
        return []
    header = "Dataset", "Pairs", "Pixel F1 (%)", "Building F1 (%)", "False positive buildings"
    return [
        _table(header, map(row, facts.scores)),
        "These pairs were also used to choose the weights and the threshold, "
        "which biases the scores upwards.\n"
        "`roofdiff evaluate` scores a test split.",
    ]


def _datasets(training: Mapping[str, Any]) -> list[str]:
    if not (datasets := training.get("datasets")):
        return []
    rows = ([one["name"], one["train"], one["val"], one["sha256"][:16]] for one in datasets)
    return [
        _table(("Dataset of this run", "Training pairs", "Validation pairs", "Hash"), rows),
        f"SHA-256 of all their pixels and labels: {escaped(training['data_sha256'])}",
    ]


def _training(training: Mapping[str, Any]) -> list[str]:
    titles = {
        "initial_weights": "Initial weights",
        "steps": "Steps",
        "best_step": "Best step on validation",
        "minutes": "Minutes",
        "device": "Device",
        "threads": "CPU threads",
        "precision": "Number format",
    }
    return _bullets(f"{title}: {training[key]}" for key, title in titles.items() if key in training)


def _recipe(settings: Mapping[str, Any]) -> list[str]:
    """Return the recipe as an indented block of TOML, which no text in it can close."""
    return ["\n".join(f"    {printable(line)}" for line in _assignments(settings))] * bool(settings)


def _assignments(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if value is not None:
            yield f"{key if re.fullmatch(r'[a-z0-9_]+', key) else _toml(key)} = {_toml(value)}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_assignments(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _bullets(items: Iterable[object]) -> list[str]:
    lines = [f"- {escaped(item)}" for item in items]
    return ["\n".join(lines)] * bool(lines)


def _table(header: Iterable[str], rows: Iterable[list[object]]) -> str:
    """Return a table whose columns line up in a terminal too."""
    grid = [list(map(escaped, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in grid)
