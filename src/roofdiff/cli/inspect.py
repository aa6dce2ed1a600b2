import json
from datetime import timedelta
from typing import Any

import roofdiff
from roofdiff.cli import options
from roofdiff.cli.options import band_numbers
from roofdiff.outputs.wording import area


def inspect(
    before: options.Before,
    after: options.After,
    model: options.ModelName = "default",
    pixel_size: options.PixelSize = None,
    bands: options.Bands = None,
    before_bands: options.DateBands = None,
    after_bands: options.DateBands = None,
    aoi: options.Aoi = None,
    register: options.Register = True,
    as_json: options.Json = False,
) -> None:
    """Show what detect would read, and the time and disk that it would need."""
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
    print(
        f"Overlap: {area(facts['overlap_m2'])}, about {area(estimates['valid_overlap_m2'])} valid"
    )
    print(*facts["notes"], sep="\n")
    print(
        f"Expected time {timedelta(seconds=estimates['seconds'])}",
        f"and disk {estimates['disk_bytes'] / 1e6:,.0f} MB,",
        "from {blocks_sampled} of {blocks} blocks on this machine".format(**estimates),
    )


def _print_scene(date: str, scene: dict[str, Any]) -> None:
    size, stretch = scene["pixel_size_m"], scene["stretch"]
    print(f"{date.capitalize()}: {scene['source']} ({scene['files']} file(s))")
    print("  CRS        ", scene["crs"] or "none")
    print("  Pixel size ", "{:g} × {:g} m on the ground".format(*size) if size else "unknown")
    print("  Bands      ", "red, green, blue = {rgb_bands}, by {bands_chosen_by}".format(**scene))
    scaling = "stretched from {low:g} to {high:g}".format(**stretch) if stretch else "used as it is"
    print("  Bit depth  ", f"{scene['data_type']}, {scaling}")
    print("  Gaps       ", ", ".join([*scene["validity_from"], "any untagged collar"]))
