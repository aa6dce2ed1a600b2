from pathlib import Path
from typing import Annotated

from typer import Argument

import roofdiff
from roofdiff.cli import options
from roofdiff.kinds import DEFAULT_MIN_AREA


def predict(
    dataset: Annotated[
        Path,
        Argument(
            help="A folder with before images in A and after images in B. Labels are optional."
        ),
    ],
    output: options.Output,
    model: options.ModelName = "default",
    split: options.Split = "test",
    crop: options.Crop = None,
    pixel_size: options.PixelSize = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = DEFAULT_MIN_AREA,
    square: options.Square = True,
    register: options.CoRegister = True,
    first_look: options.FirstLook = True,
    device: options.OnDevice = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Write a change mask for each image pair in a folder.

    Each mask is a PNG file named after its pair, with 255 for changed buildings and 0 elsewhere.

    Examples:
        roofdiff predict pairs/ -o masks/ --model my-model/
    """
    result = roofdiff.predict(
        dataset,
        output,
        model=model,
        split=split,
        crop=crop,
        pixel_size=pixel_size,
        threshold=threshold,
        min_area=min_area,
        square=square,
        register=register,
        first_look=first_look,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    print(f"Wrote {len(result.files):,} mask(s) into {result.folder}")
