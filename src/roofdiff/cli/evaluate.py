import json
from pathlib import Path
from typing import Annotated

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.help import detection_option, output_option
from roofdiff.kinds import DEFAULT_MIN_AREA

PROTOCOL = "Protocol   {pairs} pair(s) of split {split}; {method}; {pooling}"
RULES = "           threshold {threshold:g}; minimum area {min_area_m2:g} m²; {sizes} m/pixel"


def evaluate(
    dataset: options.DatasetFolder,
    model: Annotated[
        str | None,
        detection_option(
            metavar=options.MODEL_FORMS, help="The model to score.", show_default="default"
        ),
    ] = None,
    predictions: Annotated[
        Path | None,
        detection_option(
            metavar="FOLDER", help="Score the masks in this folder instead of a model."
        ),
    ] = None,
    split: options.Split = "test",
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    crop: options.Crop = None,
    pixel_size: options.PixelSize = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = DEFAULT_MIN_AREA,
    square: options.Square = True,
    register: options.CoRegister = True,
    first_look: options.FirstLook = True,
    device: options.OnDevice = "auto",
    output: Annotated[
        Path | None,
        output_option(
            "--output",
            "-o",
            metavar="DIR",
            help="Also write the scores of each pair, a precision-recall plot and error maps.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Score a model, or predicted masks, on a labelled dataset.

    The command prints precision, recall and F1 for pixels and for whole buildings. A model is
    scored on the same outlines that roofdiff detect would write.

    Examples:
        roofdiff evaluate LEVIR-CD/ --model my-model/ -o scores/
        roofdiff evaluate LEVIR-CD/ --predictions other-tool-masks/
    """
    if model and predictions:
        raise roofdiff.RoofdiffError(
            "--predictions", "cannot be combined with --model", "Pass only one of them."
        )
    scores = roofdiff.evaluate(
        dataset,
        model=model or "default",
        predictions=predictions,
        split=split,
        split_by=split_by or "area",
        ignore=ignore,
        crop=crop,
        output=output,
        overwrite=overwrite,
        pixel_size=pixel_size,
        threshold=threshold,
        min_area=min_area,
        square=square,
        register=register,
        first_look=first_look,
        device=device,
        progress=True,
    )
    if as_json:
        print(json.dumps(scores.as_dict(), indent=2))
        return
    for title, counts in (("Pixels", scores.pixels), ("Buildings", scores.objects)):
        values = counts.as_dict()
        names = {"f1": "F1", "precision": "precision", "recall": "recall", "iou": "IoU", "oa": "OA"}
        shares = [f"{name} {values[key]:.2%}" for key, name in names.items() if key in values]
        errors = f"(tp {counts.tp:,}, fp {counts.fp:,}, fn {counts.fn:,})"
        print(f"{title:9}", *shares, errors, sep="  ")
    print(PROTOCOL.format(**scores.protocol))
    if not predictions:
        sizes = ", ".join(f"{size:g}" for size in scores.protocol["pixel_sizes_m"])
        print(RULES.format(sizes=sizes, **scores.protocol))
