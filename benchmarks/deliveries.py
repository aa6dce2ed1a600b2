"""The time of `detect` on one pair in several forms, beside its time on tiled GeoTIFFs."""

from pathlib import Path
from tempfile import TemporaryDirectory

from common import arguments, conclude, measure_detect, read, tiled_pair
from forms import FORMS, save

SIDE = 4096
TIMED = FORMS | {"PNG": lambda stem, bands: save(stem, bands, ending=".png")}
# The most that each may take, as a ratio.
LIMITS = {
    "11-bit": 1.5,
    "top of atmosphere, blue first": 1.7,
    "degrees": 1.7,
    "tiles": 1.7,
    "PNG": 2,
    "JPEG 2000": 3.5,
}


def main() -> None:
    data, targets = arguments(__doc__).parse_args().data, {}
    with TemporaryDirectory() as scratch:
        pair = tiled_pair(data, SIDE, Path(scratch))
        plain = min(measure_detect(*pair, Path(scratch, f"run{n}")).seconds for n in range(2))
        print(f"Tiled GeoTIFFs: {plain:.1f} s")
        for name, limit in LIMITS.items():
            (folder := Path(scratch, name)).mkdir()
            dates = [TIMED[name](folder / date.stem, read(date)) for date in pair]
            ratio = measure_detect(*dates, folder / "run").seconds / plain
            targets[f"{name}: {ratio:.2f} times as long (at most {limit})"] = ratio <= limit
    conclude(targets)


if __name__ == "__main__":
    main()
