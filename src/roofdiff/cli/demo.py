from pathlib import Path

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.detect import print_summary


def demo(output: options.Output = Path("demo"), overwrite: options.Overwrite = False) -> None:
    """Generate a synthetic image pair, and detect its changes with the bundled model."""
    result = roofdiff.demo(output, overwrite=overwrite, progress=True)
    print_summary(result.detection)
    for kind, counts in result.scores.items():
        print(
            f"Drawn as {kind}: {counts.tp + counts.fn}; found {counts.tp}; false alarms {counts.fp}"
        )
    print(f"Open {output / 'report.html'}")
