from pathlib import Path
from typing import Annotated

from typer import Option

import roofdiff
from roofdiff.cli import options


def explain(
    before: options.Before,
    after: options.After,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .png, .pdf or .svg.")],
    model: Annotated[
        list[str] | None, Option(metavar="NAME|FILE", help="Repeat it to draw several.")
    ] = None,
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    before_bands: options.DateBands = None,
    after_bands: options.DateBands = None,
    aoi: options.Aoi = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw heat maps of where models see change."""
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
