"""Time and peak memory of `detect` as the area grows, on VRTs that repeat one 5120 px pair."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from common import CRS, ORIGIN, arguments, conclude, measure_detect, tiled_pair

from roofdiff.geo.box import PixelBox

SIDE = 5120
SIDES = SIDE, 4 * SIDE


def repeated(image: Path, side: int) -> Path:
    size = f'xSize="{SIDE}" ySize="{SIDE}"'
    lines = [
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>{CRS}</SRS>',
        f"<GeoTransform>{','.join(map(str, ORIGIN.to_gdal()))}</GeoTransform>",
    ]
    for band in (1, 2, 3):
        lines.append(f'<VRTRasterBand dataType="Byte" band="{band}">')
        for window in PixelBox(0, 0, side, side).blocks(SIDE):
            # A name for each place, or GDAL would serve the repeats from its cache.
            link = image.with_stem(f"{image.stem}-{window.left}-{window.top}")
            if not link.exists():
                link.hardlink_to(image)
            lines += [
                f'<SimpleSource><SourceFilename relativeToVRT="1">{link.name}</SourceFilename>',
                f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" {size}/>',
                f'<DstRect xOff="{window.left}" yOff="{window.top}" {size}/></SimpleSource>',
            ]
        lines.append("</VRTRasterBand>")
    path = image.with_name(f"{image.stem}-{side}.vrt")
    path.write_text("\n".join([*lines, "</VRTDataset>"]), "utf-8")
    return path


def measured(images: list[Path], sides: Sequence[int] = SIDES) -> dict[str, bool]:
    """Print the time and memory at each size, and return whether each target is met."""
    peaks, rates = [], []
    with tempfile.TemporaryDirectory() as folder:
        for side in sides:
            output = Path(folder, f"out-{side}")
            run = measure_detect(*(repeated(image, side) for image in images), output)
            megapixels = side**2 / 1e6
            peaks.append(run.peak_gb)
            rates.append(megapixels / run.seconds)
            print(
                f"{megapixels:,.0f} Mpx: {run.seconds:.0f} s; {rates[-1]:.2f} Mpx/s;",
                f"{run.peak_gb:.2f} GB; {sum(run.record['counts'].values()):,} buildings;",
                f"{sum(f.stat().st_size for f in output.iterdir()) / 1e6:,.0f} MB written;",
                run.record["timings_s"],
                flush=True,
            )
    targets = {f"peak memory {max(peaks):.2f} GB, under 1": max(peaks) < 1}
    if len(peaks) > 1:
        targets["memory at most 1.5 times that of the smallest"] = max(peaks) <= 1.5 * peaks[0]
        targets["time linear: no rate under 0.9 of the smallest's"] = min(rates) >= 0.9 * rates[0]
    return targets


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=SIDES, help="in pixels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        conclude(measured(tiled_pair(options.data, SIDE, Path(folder)), options.sides))


if __name__ == "__main__":
    main()
