from pathlib import Path
from typing import Annotated

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.help import detection_option, output_option


def explain(
    before: options.Before,
    after: options.After,
    output: Annotated[
        Path,
        output_option(
            "--output", "-o", metavar="FILE", help="The figure to write: PNG, JPEG, PDF or SVG."
        ),
    ],
    model: Annotated[
        list[str] | None,
        detection_option(metavar=options.MODEL_FORMS, help="The model to plot. Can be repeated."),
    ] = None,
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    before_bands: options.BeforeBands = None,
    after_bands: options.AfterBands = None,
    aoi: options.Aoi = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Plot heat maps of each model's change probability.

    The figure shows both images, and then one heat map for each model.

    Examples:
        roofdiff explain before.png after.png -o heat.png
        roofdiff explain 2019.tif 2024.tif -o heat.pdf --model open --model dfanet/
    """
    models = model or ["default"]
    path = roofdiff.explain(
        before,
        after,
        output,
        model=models,
        pixel_size=pixel_size,
        bands=options.band_numbers(bands),
        before_bands=options.band_numbers(before_bands),
        after_bands=options.band_numbers(after_bands),
        aoi=aoi,
        overwrite=overwrite,
    )
    print(f"Wrote {path}")
