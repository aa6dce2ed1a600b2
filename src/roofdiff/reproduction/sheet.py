"""A reproduced table as Markdown, CSV and a plot, with the published figures beside ours."""

from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from roofdiff._support.markdown import escaped
from roofdiff._support.spreadsheet import write_csv
from roofdiff.api.compare import Comparison
from roofdiff.reproduction.rows import Measured
from roofdiff.reproduction.tables import Table
from roofdiff.scoring.figures import plot_f1_against_cost

Cells = dict[str, float | str]

SCORES = {"Precision": "precision", "Recall": "recall", "F1": "f1", "IoU": "iou", "OA": "oa"}
SPREAD = "F1 over seeds"
DECIMALS = {"A (M)": 4, "B (M)": 4, "χ² (M)": 4, "p": 3, "Steps": 0}


@dataclass(frozen=True)
class Row:
    method: str
    cost: dict[str, float] | None = None
    measured: Measured | None = None
    comparison: Comparison | None = None  # between the table's reference method and this one
    why_not: str = ""
    other_seeds: tuple[Measured, ...] = ()

    def cells(self) -> Cells:
        cells: Cells = {}
        if self.cost:
            cells |= {"GMACs": self.cost["gmacs"], "Parameters (M)": self.cost["parameters"] / 1e6}
        if self.measured is None:
            return cells | {"Note": f"not run: {self.why_not}"}
        record = self.measured.training
        cells |= {name: 100 * self.measured.pixels[key] for name, key in SCORES.items()}
        cells["Val F1"] = 100 * mean(s["f1"][record["precision"]] for s in record["scores"])
        cells["Steps"] = record["training"]["steps"]
        scratch = record["options"].get("alexnet") == "scratch"
        scratch &= "alexnet" in record["options"].get("encoders", "alexnet")
        cells["Note"] = "AlexNet from scratch" * scratch
        if self.other_seeds:
            f1 = [100 * one.pixels["f1"] for one in (self.measured, *self.other_seeds)]
            cells[SPREAD] = f"{mean(f1):.2f} ± {stdev(f1):.2f} ({len(f1)})"
        if self.comparison:
            test, bootstrap = self.comparison.mcnemar, self.comparison.bootstrap
            cells |= {"A (M)": test.first_only / 1e6, "B (M)": test.second_only / 1e6}
            cells |= {"χ² (M)": test.chi2 / 1e6, "p": test.p}
            verdict = "worse" if bootstrap.difference > 0 else "better"
            gaps = (0 - 100 * gap for gap in (bootstrap.difference, bootstrap.high, bootstrap.low))
            cells["Difference"] = "{}: {:+.1f} ({:+.1f} to {:+.1f})".format(
                verdict if bootstrap.significant else "noise", *gaps
            )
        return cells


@dataclass(frozen=True)
class Sheet:
    table: Table
    rows: list[Row]

    @property
    def header(self) -> list[str]:
        columns = self.table.columns
        ours, header = [column.split(" on ")[0] for column in columns], ["Method"]
        for column in dict.fromkeys([*ours, "F1", "Val F1", "GMACs", "Parameters (M)"]):
            beside = [c for c, own in zip(columns, ours, strict=True) if own == column]
            header += [column, *(f"Published {name}" for name in beside)]
        header += [SPREAD] * any(row.other_seeds for row in self.rows)
        return [*header, "Steps", "Difference", "Note"]

    @property
    def published_f1(self) -> str:
        """The first column of published F1, or "" if the table has none."""
        return next((name for name in self.header if name.startswith("Published F1")), "")

    @property
    def lines(self) -> list[Cells]:
        published = self.table.published
        return [
            row.cells()
            | {"Method": row.method}
            | {f"Published {c}": v for c, v in published[row.method].items() if v != "-"}
            for row in self.rows
        ]

    def grid(self, columns: list[str]) -> list[list[str]]:
        """Return these columns as text, with their names in the first row."""
        return [columns, *([_shown(column, cells) for column in columns] for cells in self.lines)]

    def write(self, data: str, method: str, stem: Path) -> None:
        table, header, lines = self.table, self.header, self.lines
        write_csv(stem.with_suffix(".csv"), header, ([c.get(h, "") for h in header] for c in lines))

        _, *body = self.grid(header)
        grid = [header, ["---"] * len(header), *([escaped(name), *rest] for name, *rest in body)]
        page = [
            f"# {stem.name}: {table.title}\n",
            f"Measured here on the test split of {escaped(data)}; {method}. The published scores "
            f"used all of {table.data} and the paper's recipe. "
            "The two are comparable only if the data and the recipe are the same.\n",
            *(f"| {' | '.join(cells)} |" for cells in grid),
            f"\nScores are percent. Difference is F1 minus that of {table.reference}, with its 95% "
            "interval from a paired bootstrap over the test scenes. Both are for the first seed. "
            f"With several seeds, {SPREAD} is their mean, standard deviation and number.\n",
            f"![F1 against cost]({stem.name}.png)\n",
        ]
        stem.with_suffix(".md").write_text("\n".join(page), "utf-8", errors="replace")

        points = [
            (row.method, row.cost["gmacs"], _number(cells, "F1"), _number(cells, self.published_f1))
            for row, cells in zip(self.rows, lines, strict=True)
            if row.cost
        ]
        title = f"{table.title}: measured on {data}, published on {table.data.split(' and ')[0]}"
        plot_f1_against_cost(points, title, stem.with_suffix(".png"))


def _shown(column: str, cells: Cells) -> str:
    value = cells.get(column, "")
    if isinstance(value, str):
        return value
    return "<0.001" if column == "p" and value < 0.001 else f"{value:.{DECIMALS.get(column, 2)}f}"


def _number(cells: Cells, column: str) -> float | None:
    return float(cells[column]) if column in cells else None
