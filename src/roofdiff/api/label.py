"""`label`: model labels for image pairs that have none, as a dataset for `train`."""

from collections.abc import Sequence
from pathlib import Path

from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import Device, StrPath, as_paths
from roofdiff._support.workspace import Results, claim
from roofdiff.datasets.folders import require_pairs
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.training.hardware import Hardware
from roofdiff.training.labelling.run import PARTS, RECORD, label_pair, record, taught

RESULTS = Results(PARTS, RECORD, mark='"model-labelled')


def label(
    pairs: StrPath,
    roofs: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    changed: StrPath | None = None,
    pixel_size: float | None = None,
    crops: int = 700,
    device: Device = "auto",
    overwrite: bool = False,
    progress: Progress = False,
) -> Path:
    """Label the roofs in image pairs with a large teacher network, and write them as a dataset.

    Args:
        pairs: A folder with the before images in `A` and the after images in `B`.
        roofs: Folders of footprint tiles, from which the teacher learns what a roof is.
        output: The folder to write into.
        changed: A text file with the name of each pair in which buildings changed. The other pairs
            are declared unchanged. Without it, the teacher looks for change in every pair.
        pixel_size: The resolution (GSD) in m/pixel, for non-georeferenced images.
        crops: How many crops of 128 m the teacher learns from.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes events, or a `Reporter`.

    Returns:
        The dataset's folder, which `train` takes.

    Raises:
        RoofdiffError: If an input is invalid, or the teacher's weights cannot be downloaded.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> roofdiff.label("my-pairs/", "my-roofs/", "labelled/", changed="changed.txt")
    """
    require_range("crops", crops, 1, 100_000)
    reporter, listed = Reporter.of(progress), require_pairs(Path(pairs).expanduser(), "train")
    names = _changed(changed, {pair.name for pair in listed})
    hardware = Hardware.chosen(device, 1, reporter)
    with claim(output, RESULTS, overwrite) as space:
        teacher = taught(as_paths(roofs), crops, space.staging / "decoded", hardware, reporter)
        with hardware.autocast():
            for pair in reporter.track(listed, "Labelling", len(listed)):
                label_pair(teacher, pair, pixel_size, pair.name in names, space.staging)
        space.publish(record(as_paths(roofs), len(listed)))
    return space.folder


def _changed(listing: StrPath | None, names: set[str]) -> set[str]:
    """Return the names of the pairs that may show change."""
    if listing is None:
        return names
    try:
        lines = Path(listing).expanduser().read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        fix = "Pass a UTF-8 text file with one pair's name on each line."
        raise RoofdiffError(listing, f"cannot be read ({error})", fix) from error
    stated = {line if line in names else Path(line).stem for line in map(str.strip, lines) if line}
    if unknown := sorted(stated - names):
        cause = f"names pairs that are not in the folder: {', '.join(unknown[:5])}"
        raise RoofdiffError(listing, cause, "Correct or remove those lines.")
    return stated
