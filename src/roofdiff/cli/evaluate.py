import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import roofdiff
from roofdiff.buildings.tracing import DEFAULT_MIN_AREA
from roofdiff.cli import options

PROTOCOL = """\
Protocol   {pairs} pairs of split {split}, at {sizes} m a pixel; {method}
           threshold {threshold:g}; at least {min_area_m2:g} m²; matched at IoU {object_iou}"""


def evaluate(
    dataset: Annotated[Path, Argument(help="A folder of labelled pairs.")],
    model: options.ModelName = "default",
    split: Annotated[str, Option(help="train, val or test.")] = "test",
    pixel_size: options.PixelSize = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = DEFAULT_MIN_AREA,
    register: options.Register = True,
    device: options.OnDevice = "auto",
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled pairs, through the code that detect runs."""
    scores = roofdiff.evaluate(
        dataset,
        model=model,
        split=split,
        pixel_size=pixel_size,
        threshold=threshold,
        min_area=min_area,
        register=register,
        device=device,
        progress=True,
    )
    if as_json:
        print(json.dumps(scores.as_dict(), indent=2))
        return
    for title, counts in (("Pixels", scores.pixels), ("Buildings", scores.objects)):
        values = counts.as_dict()
        names = {"f1": "F1", "precision": "precision", "recall": "recall", "iou": "IoU", "oa": "OA"}
        shares = [f"{name} {100 * values[key]:.2f}" for key, name in names.items() if key in values]
        errors = f"(tp {counts.tp:,}, fp {counts.fp:,}, fn {counts.fn:,})"
        print(f"{title:9}", *shares, errors, sep="  ")
    sizes = ", ".join(f"{size:g}" for size in scores.protocol["pixel_sizes_m"])
    print(PROTOCOL.format(sizes=sizes, **scores.protocol))
