from pathlib import Path
from typing import Annotated

from typer import Option

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.detect import print_summary


def demo(
    output: options.Output = Path("demo"),
    dataset: Annotated[
        bool,
        Option("--dataset", help="Also write DIR/dataset: synthetic labelled pairs for train."),
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Generate a synthetic image pair, and detect its changes with the bundled model."""
    result = roofdiff.demo(output, dataset=dataset, overwrite=overwrite, progress=True)
    print_summary(result.detection)
    for kind, counts in result.scores.items():
        print(
            f"Drawn as {kind}: {counts.tp + counts.fn}; found {counts.tp}; false alarms {counts.fp}"
        )
    if result.dataset:
        print(f"Wrote {result.dataset}, a synthetic dataset for `roofdiff train`")
    print(f"Open {output / 'report.html'}")
