from pathlib import Path
from typing import Annotated

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.detect import print_summary
from roofdiff.cli.help import output_option


def demo(
    output: options.Output = Path("demo"),
    dataset: Annotated[
        bool,
        output_option(
            "--dataset", help="Also write DIR/dataset, a synthetic dataset for training."
        ),
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Generate a synthetic town and detect its changes.

    The demo writes three images, footprints, parcels, wards and permits, which you can pass to the
    other commands. It needs no input files and no internet access.

    Examples:
        roofdiff demo -o demo/
        roofdiff demo -o town/ --dataset
    """
    result = roofdiff.demo(output, dataset=dataset, overwrite=overwrite, progress=True)
    print_summary(result.detection)
    for kind, counts in result.scores.items():
        found = f"found {counts.tp} of {counts.tp + counts.fn}"
        print(f"Synthetic {kind} buildings: {found}; false positives {counts.fp}")
    if result.dataset:
        print(f"Wrote {result.dataset}, a synthetic dataset for `roofdiff train`")
    print(f"Open {output / 'report.html'}")
