import json
import textwrap
from typing import Annotated, Any

from typer import Argument

import roofdiff
from roofdiff.cli import options


def models(
    model: Annotated[
        str | None, Argument(help="A bundled model, a model file or folder, or an address.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the bundled models, or show one model's card.

    The list has each model's licence, training data and scores. With roofdiff[train], it also has
    the size of each network that you can train.

    Examples:
        roofdiff models
        roofdiff models my-model/
    """
    catalogue = roofdiff.models(model)
    if as_json:
        print(json.dumps(catalogue, indent=2))
    elif model is not None:
        print(catalogue["models"][0]["card"], end="")
    else:
        _print_catalogue(catalogue)


def _print_catalogue(catalogue: dict[str, list[dict[str, Any]]]) -> None:
    for model in catalogue["models"]:
        print("{name}: {network}, {precision}, threshold {threshold}".format(**model))
        scores = [
            f"pixel F1 {score['f1'][model['precision']]:.1%} on {score['pairs']} pairs "
            f"of {score['data']} {score['split']}"
            for score in model["scores"]
            if score["has_change"]
        ]
        for title, lines in {
            "Finds": [", ".join(model["directions"])],
            "Resolution": [
                "{finest:g} to {coarsest:g} m/pixel; others are resampled".format(
                    **model["pixel_sizes"]
                )
            ],
            "Data": model["data"],
            "Scores": scores,
            "Failures": model["known_failures"],
            "Licence": [model["terms"]],
        }.items():
            for index, line in enumerate(lines):
                lead = f"  {'' if index else title:13}"
                print(
                    textwrap.fill(line, 100, initial_indent=lead, subsequent_indent=" " * len(lead))
                )
    for network in catalogue["networks"]:
        print(
            f"Network {network['name']}: {network['parameters']:,} parameters, "
            f"{network['gmacs']} G multiply-adds per 256 px pair"
        )
