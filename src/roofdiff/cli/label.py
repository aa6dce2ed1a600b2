from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.cli import options


def label(
    pairs: Annotated[Path, Argument(help="A folder of image pairs, in A and B.")],
    roofs: Annotated[list[Path], Argument(help="Folders of footprint tiles to learn roofs from.")],
    output: options.Output,
    changed: Annotated[
        Path | None,
        Option(metavar="FILE", help="The names of the pairs that changed; the rest did not."),
    ] = None,
    pixel_size: options.PixelSize = None,
    crops: Annotated[int, Option(metavar="N", help="Crops that the teacher learns from.")] = 700,
    device: options.OnDevice = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Make model labels for unlabelled image pairs."""
    folder = roofdiff.label(
        pairs,
        roofs,
        output,
        changed=changed,
        pixel_size=pixel_size,
        crops=crops,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    print(f"Wrote {folder}. Look at the pictures in {folder / 'preview'} before you train on it.")
