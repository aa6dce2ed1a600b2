from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.help import training_option


def label(
    pairs: Annotated[
        Path, Argument(help="A folder with before images in A and after images in B.")
    ],
    roofs: Annotated[
        list[Path],
        Argument(help="Folders of images with masks of all their buildings, to train the teacher."),
    ],
    output: options.Output,
    changed: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A text file that lists the pairs in which buildings changed. All other pairs are "
            "labelled as unchanged.",
        ),
    ] = None,
    pixel_size: options.PixelSize = None,
    crops: Annotated[
        int,
        training_option(metavar="N", help="The number of image crops that the teacher trains on."),
    ] = 700,
    device: options.OnDevice = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Label image pairs automatically, to make training data.

    The command trains a large teacher network on tiles with known footprints. The teacher then
    labels the roofs in both images of each pair. Needs roofdiff[train].

    Examples:
        roofdiff label my-pairs/ my-roofs/ -o labelled/ --changed changed.txt
    """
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
    print(f"Wrote {folder}. Check the pictures in {folder / 'preview'} before you train on it.")
