import json
from typing import Annotated

from typer import Argument

import roofdiff
from roofdiff.cli import options

Predictor = Annotated[str, Argument(help="A model, or a folder of predicted masks.")]


def compare(
    dataset: options.DatasetFolder,
    first: Predictor,
    second: Predictor,
    split: options.Split = "test",
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    crop: options.Crop = None,
    pixel_size: options.PixelSize = None,
    device: options.OnDevice = "auto",
    as_json: options.Json = False,
) -> None:
    """Test whether one model is more accurate than another.

    Pass two models, or two folders of predicted masks, or one of each. The command prints both
    pixel F1 scores, McNemar's test over pixels, and a paired bootstrap over scenes. Rely on the
    bootstrap, because McNemar's test assumes that pixels are independent.

    Examples:
        roofdiff compare LEVIR-CD/ my-model/ open
        roofdiff compare LEVIR-CD/ my-model/ other-tool-masks/ --crop 256
    """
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
        print(f"{side.capitalize():10} F1 {100 * counts.f1:.2f}%: {name} ({method})")
    test, bootstrap = result.mcnemar, result.bootstrap
    print(
        f"McNemar    {test.first_only:,} pixels are correct only in the first, and",
        f"{test.second_only:,} only in the second; χ² {test.chi2:,.1f}, p {test.p:.3g}",
        "(assumes independent pixels)",
    )
    print(
        f"Bootstrap  F1 differs by {100 * bootstrap.difference:+.2f} points; 95% interval",
        f"{100 * bootstrap.low:+.2f} to {100 * bootstrap.high:+.2f} over {bootstrap.scenes} scenes",
    )
    if bootstrap.significant:
        print(f"The {'first' if bootstrap.difference > 0 else 'second'} is better on this data.")
    elif bootstrap.scenes < bootstrap.FEWEST_SCENES:
        print(f"The bootstrap needs at least {bootstrap.FEWEST_SCENES} scenes for a conclusion.")
    else:
        print("The difference is not statistically significant.")
