import json
from datetime import timedelta
from typing import Annotated, Any

from typer import Argument

import roofdiff
from roofdiff._support.formatting import format_area
from roofdiff.cli import options
from roofdiff.cli.options import band_numbers


def inspect(
    before: Annotated[
        str,
        Argument(
            metavar="BEFORE|DATASET",
            help="The before image, a footprint layer, or a dataset folder.",
        ),
    ],
    after: Annotated[str | None, Argument(help="The after image. Omit it for a dataset.")] = None,
    model: options.ModelName = "default",
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    before_bands: options.BeforeBands = None,
    after_bands: options.AfterBands = None,
    aoi: options.Aoi = None,
    register: options.CoRegister = True,
    split_by: options.SplitRasters = None,
    ignore: options.Ignore = None,
    as_json: options.Json = False,
) -> None:
    """Check two images, or a dataset, before a long run.

    For two images, the command prints each one's CRS, resolution and bands, their offset, and the
    time and disk space that roofdiff detect needs. For a dataset, it prints the layout, bad files,
    and tiles that appear in more than one split.

    Examples:
        roofdiff inspect 2019.tif 2024.tif
        roofdiff inspect LEVIR-CD/
    """
    if after is None:
        split_by = split_by or "area"
        facts = roofdiff.inspect_dataset(before, split_by=split_by, ignore=ignore, progress=True)
        print(json.dumps(facts, indent=2)) if as_json else _print_dataset(facts)
        return
    facts = roofdiff.inspect(
        before,
        after,
        model=model,
        pixel_size=pixel_size,
        bands=band_numbers(bands),
        before_bands=band_numbers(before_bands),
        after_bands=band_numbers(after_bands),
        aoi=aoi,
        register=register,
    )
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    for date, scene in facts["inputs"].items():
        _print_scene(date, scene)
    grid, estimates = facts["grid"], facts["estimates"]
    print(
        "Grid: {width} × {height} pixels of {pixel_size_m:g} m,".format(**grid),
        grid["crs"] or "no CRS",
    )
    valid = format_area(estimates["valid_overlap_m2"])
    print(f"Overlap: {format_area(facts['overlap_m2'])}, of which about {valid} has imagery")
    print(*facts["notes"], sep="\n")
    print(
        f"Expected time {timedelta(seconds=estimates['seconds'])}",
        f"and disk space {estimates['disk_bytes'] / 1e6:,.0f} MB,",
        "from timing {blocks_sampled} samples on this computer".format(**estimates),
        f"(the run has {estimates['blocks']} blocks)",
    )


def _print_dataset(facts: dict[str, Any]) -> None:
    def counted(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} ({count})" for name, count in list(counts.items())[:5])

    from roofdiff.datasets.dataset import FOOTPRINTS  # slow to import

    line = "{pairs} pairs from {scenes} scenes; {changed_share:.2%} of pixels changed"
    labelled = "changed"
    if facts["layout"] == FOOTPRINTS:
        line, labelled = "{pairs} tiles; {building_share:.2%} of pixels are buildings", "building"
    print("{dataset}: {layout}".format(**facts))
    for split, summary in facts["splits"].items():
        print(f"{split}: {line.format(**summary)}")
        print("  Sizes  ", counted(summary["sizes"]))
        print("  Labels ", counted(summary["label_encodings"]))
    for split in facts["splits_with_no_change"]:
        print(f"The {split} labels have no {labelled} pixel.")
    print(f"Bad files: {len(facts['bad_files']) or 'none'}", *facts["bad_files"], sep="\n  ")
    print(f"Leaks between splits: {len(facts['leaks']) or 'none'}")
    for leak in facts["leaks"]:
        places = " and ".join(f"{split}/{name}" for split, name in leak.items() if split != "by")
        print(f"  {places}, matched by {' and '.join(leak['by'])}")


def _print_scene(date: str, scene: dict[str, Any]) -> None:
    size, stretch = scene["pixel_size_m"], scene["stretch"]
    print(f"{date.capitalize()}: {scene['source']} ({scene['files']} file(s))")
    print("  CRS        ", scene["crs"] or "none")
    print("  Resolution ", "{:g} × {:g} m/pixel".format(*size) if size else "unknown")
    print(
        "  Bands      ",
        "red, green, blue = {rgb_bands}, chosen by {bands_chosen_by}".format(**scene),
    )
    scaling = "stretched from {low:g} to {high:g}".format(**stretch) if stretch else "not rescaled"
    print("  Bit depth  ", f"{scene['data_type']}, {scaling}")
    print("  Nodata     ", ", ".join([*scene["validity_from"], "any uniform border"]))
