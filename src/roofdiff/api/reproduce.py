"""`reproduce`: train and score every row of a paper's table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import SplitBy, StrPath
from roofdiff._support.workspace import Results, claim
from roofdiff.api.compare import compare
from roofdiff.datasets.dataset import Dataset
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.networks.registry import accepts, build, cost
from roofdiff.reproduction.rows import CROP, data_digest, finished, folder_for, measure
from roofdiff.reproduction.sheet import Row, Sheet
from roofdiff.reproduction.tables import Table, own_rows, rows_named, table_named
from roofdiff.training.recipe import Recipe, load_recipe, overrides

UNDESCRIBED = "its code and paper were unavailable, and summaries omit its layers"


@dataclass(frozen=True)
class Reproduction:
    """The result of `reproduce`.

    Attributes:
        files: The paths of the table as Markdown, CSV and a plot.
        sheet: The measured and published scores, from which those files were made.
    """

    files: list[Path]
    sheet: Sheet

    @property
    def rows(self) -> list[Row]:
        """Each row's name, cost and measured scores, or the reason that it was not run."""
        return self.sheet.rows


def reproduce(
    table: str,
    dataset: StrPath,
    output: StrPath,
    *,
    recipe: StrPath | None = None,
    only: Sequence[str] = (),
    network: str | Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    seed: int | Sequence[int] | None = None,
    pixel_size: float | None = None,
    split_by: SplitBy | None = None,
    ignore: int | None = None,
    devices: int | None = None,
    progress: Progress = False,
) -> Reproduction:
    """Train and score the networks in a table from a paper. Needs the `train` extra.

    If it is interrupted, repeat the call to resume.

    Args:
        table: A published table, such as "dfanet-1".
        dataset: A folder of labelled pairs.
        output: The folder to write into.
        recipe: A recipe for every row. By default, the paper's.
        only: The published rows to train. By default, all.
        network: "FILE.py:Class", or several. Each adds a row, which is always trained.
        options: Arguments for every network that takes them.
        steps: The training budget, in steps.
        epochs: The training budget, in epochs.
        minutes: The training budget, in minutes.
        seed: Seeds the initial weights and crops. With several, each row is trained once per seed.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        split_by: How to split a dataset of two large rasters: by "area", or into random "tiles".
        ignore: The label value that marks pixels to ignore.
        devices: How many GPUs, or CPU processes, share each batch.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A `Reproduction`, with the table's `rows` and its `files`: Markdown, CSV and a plot.

    Raises:
        RoofdiffError: If the table, a row or an option is unknown, or the dataset lacks a train or
            a test split.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> result = roofdiff.reproduce("dfanet-5", "LEVIR-CD/", "tables/", epochs=1)
        >>> print(result.files)
    """
    published, output = table_named(table), Path(output).expanduser()
    reporter = Reporter.of(progress)
    own = own_rows([network] if isinstance(network, str) else network, published)
    methods = {name: {"network": one} for name, one in own.items()} | published.methods
    chosen = rows_named(only, list(methods)) or list(methods)
    reading = {"pixel_size": pixel_size, "split_by": split_by, "ignore": ignore}
    seeds = [seed] if isinstance(seed, int) else list(dict.fromkeys(seed or ()))
    first, others = next(iter(seeds), None), seeds[1:]
    for one in others:
        require_range("seed", one, 0, 2**32 - 1)
    shared = overrides(steps, epochs, minutes, seed=first, devices=devices, **reading)
    recipe = recipe or published.recipe
    recipes = {name: _recipe(recipe, shared | row, options or {}) for name, row in methods.items()}
    recipes |= {name: _with_own_loss(recipes[name]) for name in own}
    if unused := set(options or {}).difference(*(r.options for r in recipes.values())):
        cause = f"no network of {table} takes {', '.join(unused)}"
        raise RoofdiffError("`options`", cause, "docs/reference/networks.md lists the options.")

    base = recipes[published.reference]
    data = Dataset.open(dataset, base.split_by, base.ignore)
    if not {"train", "test"} <= data.splits.keys():
        raise RoofdiffError(
            dataset, "lacks a train or a test split", "Pass a dataset that has both."
        )
    digest, costs = data_digest(data), {n: cost(r.network, r.options) for n, r in recipes.items()}
    results = Results((f"{table}.csv", f"{table}.png"), f"{table}.md", mark=f"# {table}: ")
    seeded = {
        name: [row, *(row.model_copy(update={"seed": one}) for one in others)]
        for name, row in recipes.items()
    }
    folders = {name: [folder_for(r, digest, output) for r in row] for name, row in seeded.items()}
    required = [*own, published.reference]  # trained first, as a failure in them stops the table
    with claim(output, results, overwrite=True) as space:
        why_not = dict.fromkeys(methods, "left out")
        for name in sorted(dict.fromkeys([*own, *chosen]), key=lambda name: name not in required):
            for settings, folder in zip(seeded[name], folders[name], strict=True):
                if finished(folder):
                    continue
                reporter.note(f"Row {name}, seed {settings.seed}")
                if name not in required and not _loads(settings, reporter):
                    why_not[name] = "its pretrained weights could not be downloaded"
                    break
                measure(data, settings, folder, reporter)

        extended = published.with_rows(list(own))
        sheet = Sheet(extended, list(_rows(extended, data, base, costs, folders, why_not)))
        ((unit, amount),) = base.budget.model_dump(exclude_none=True).items()
        method = (
            f"recipe {Path(recipe).stem}, {amount:g} {unit} per row, batches of {base.batch} crops "
            f"of {base.crop} px, seed {base.seed}; pixels of the change class, in float32, "
            f"on {CROP} px crops"
        )
        sheet.write(data.name, method, space.staging / table)
        space.publish()
    return Reproduction([output / name for name in reversed(results.names)], sheet)


def _rows(
    table: Table,
    data: Dataset,
    recipe: Recipe,
    costs: dict[str, dict[str, float]],
    folders: dict[str, list[Path]],
    why_not: dict[str, str],
) -> Iterator[Row]:
    reference = finished(folders[table.reference][0])
    for name in table.published:
        if name not in folders:
            yield Row(name, why_not=UNDESCRIBED)
            continue
        (measured, *others), comparison = map(finished, folders[name]), None
        if reference and measured and measured != reference:
            sides = data.root, reference.masks, measured.masks
            comparison = compare(*sides, split_by=recipe.split_by, ignore=recipe.ignore)
        yield Row(
            name, costs[name], measured, comparison, why_not[name], tuple(filter(None, others))
        )


def _recipe(recipe: StrPath, settings: dict[str, Any], options: Mapping[str, Any]) -> Recipe:
    taken = {k: v for k, v in options.items() if accepts(settings["network"], k)}
    return load_recipe(recipe, settings | {"options": taken | settings.get("options", {})})


def _with_own_loss(recipe: Recipe) -> Recipe:
    """Let a user's network keep a loss of its own, as the published networks do."""
    has_loss = hasattr(build(recipe.network, False, recipe.options), "loss")
    return recipe.model_copy(update={"loss": "own"}) if has_loss else recipe


def _loads(recipe: Recipe, reporter: Reporter) -> bool:
    """Return whether the network can be built. If not, report why, so only its row is skipped."""
    try:
        build(recipe.network, recipe.pretrained, recipe.options)
    except RoofdiffError as error:
        reporter.note(str(error))
        return False
    return True
