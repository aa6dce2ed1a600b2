import json
from typing import Annotated

from typer import Argument

import roofdiff
from roofdiff.cli import options

Contender = Annotated[str, Argument(help="A model, or a folder of masks.")]


def compare(
    dataset: options.DatasetFolder,
    first: Contender,
    second: Contender,
    split: options.Split = "test",
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    crop: options.Crop = None,
    pixel_size: options.PixelSize = None,
    device: options.OnDevice = "auto",
    as_json: options.Json = False,
) -> None:
    """Test whether one model, or folder of masks, is better than another."""
    result = roofdiff.compare(
        dataset,
        first,
        second,
        split=split,
        split_by=split_by or "area",
        ignore=ignore,
        crop=crop,
        pixel_size=pixel_size,
        device=device,
        progress=True,
    )
    if as_json:
        print(json.dumps(result.as_dict(), indent=2))
        return
    for side, name, counts in (("first", first, result.first), ("second", second, result.second)):
        method = result.protocol[side]["method"]
        print(f"{side.capitalize():10} F1 {100 * counts.f1:.2f}: {name} ({method})")
    test, bootstrap = result.mcnemar, result.bootstrap
    print(
        f"McNemar    {test.first_only:,} pixels right in the first alone, {test.second_only:,} in",
        f"the second; χ² {test.chi2:,.1f}, p {test.p:.3g}. It takes pixels for independent.",
    )
    print(
        f"Bootstrap  F1 differs by {100 * bootstrap.difference:+.2f}; 95% interval",
        f"{100 * bootstrap.low:+.2f} to {100 * bootstrap.high:+.2f} over {bootstrap.scenes} scenes",
    )
    if bootstrap.significant:
        print(f"The {'first' if bootstrap.difference > 0 else 'second'} is better on this data.")
    elif bootstrap.scenes < bootstrap.FEWEST_SCENES:
        print(f"Fewer than {bootstrap.FEWEST_SCENES} scenes cannot tell a difference from noise.")
    else:
        print("The difference may be noise.")
