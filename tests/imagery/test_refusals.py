"""Imagery that cannot be used is refused by name, with its cause, and loses nothing."""

import numpy as np
import pytest
from affine import Affine
from rasterio.control import GroundControlPoint
from support import ORIGIN, dates, save, save_plain

from roofdiff import RoofdiffError

IMAGE = dates()[1]
NOISY = IMAGE + np.random.default_rng(0).integers(25, size=IMAGE.shape, dtype=np.uint8)


def written(path, content):
    path.write_bytes(content)
    return path


def truncated(path):
    return written(path, path.read_bytes()[: path.stat().st_size * 2 // 3])


def zeroed(path):
    """As a failing disk leaves it, with one sector lost."""
    content = path.read_bytes()
    return written(path, content[:8192] + bytes(4096) + content[12288:])


def header(path, side, source=""):
    band = f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand>'
    place = "<SRS>EPSG:32614</SRS><GeoTransform>620000,0.5,0,3370000,0,-0.5</GeoTransform>"
    size = f'rasterXSize="{side}" rasterYSize="{side}"'
    return written(path, f"<VRTDataset {size}>{place}{band}</VRTDataset>".encode())


GONE = """<SimpleSource><SourceFilename relativeToVRT="1">gone.tif</SourceFilename>
<SrcRect xOff="0" yOff="0" xSize="9" ySize="9"/><DstRect xOff="0" yOff="0" xSize="9" ySize="9"/>
</SimpleSource>"""
POINTS = [GroundControlPoint(r, c, 620_000 + c, 3_370_000 - r) for r, c in [(0, 0), (0, 9), (9, 0)]]
CASES = [
    (lambda f: f / "a.tif", "no such file"),
    (lambda f: f, "holds no image"),
    (lambda f: written(f / "a.tif", b"words"), "not an image"),
    (lambda f: written(f / "a.tif", b""), "not an image"),
    (lambda f: written(f / "a.sid", b"msid"), "MrSID.*Convert"),
    (lambda f: written(f / "a.ecw", b"e\x02"), "ECW.*Convert"),
    (lambda f: truncated(save(f / "a.tif", IMAGE)), "truncated"),
    (lambda f: truncated(save(f / "a.tif", IMAGE, tiled=True, compress="jpeg")), "truncated"),
    (lambda f: truncated(save_plain(f / "a.png", IMAGE)), "truncated"),
    (lambda f: truncated(save_plain(f / "a.jpg", IMAGE)), "truncated"),
    (lambda f: truncated(save(f / "a.jp2", IMAGE, driver="JP2OpenJPEG")), "truncated"),
    (lambda f: header(f / "a.vrt", 256, GONE), "gone.tif"),
    (lambda f: header(f / "a.vrt", 2_000_000_000), "limit of 2,000,000"),
    (lambda f: save(f / "a.tif", IMAGE, ORIGIN @ Affine.translation(5000, 0)), "does not overlap"),
    (lambda f: save(f / "a.tif", IMAGE, crs="EPSG:32633"), "does not overlap"),
    (lambda f: save(f / "a.tif", IMAGE, crs="EPSG:4326"), "do not fit its CRS"),
    (lambda f: save(f / "a.tif", IMAGE, ORIGIN @ Affine.scale(20)), "10 m pixels.*0.5 m"),
    (lambda f: save(f / "a.tif", IMAGE[..., [0, 1, 2] * 2]), "6 bands.*`bands="),
    (lambda f: save(f / "a.tif", IMAGE, None, gcps=POINTS), "not rectified"),
    (lambda f: save(f / "a.tif", np.zeros_like(IMAGE), nodata=0), "no valid pixel"),
    (lambda f: save_plain(f / "a.png", IMAGE[:100]), "no georeference.*320 × 100"),
    (
        lambda f: save_plain(save_plain(f / "a.png", IMAGE).with_stem("b"), IMAGE).parent,
        "a.png.*no georeference",
    ),
    (lambda f: zeroed(save_plain(f / "a.jpg", NOISY, quality=95)), "damaged.*Corrupt JPEG"),
    (lambda f: zeroed(save(f / "a.tif", NOISY, tiled=True, compress="jpeg")), "damaged"),
    (lambda f: save(f / "a.tif", np.full_like(IMAGE, 128)), "no valid pixel"),
    (lambda f: written(f / "a.zip", b"words"), "zip|archive"),
]


@pytest.mark.parametrize(("make", "cause"), CASES, ids=[cause for _, cause in CASES])
def test_bad_imagery_is_named_and_earlier_results_stay(detect, pair, tmp_path, make, cause):
    run = detect(*pair)
    files = run.contents()
    (folder := tmp_path / "bad").mkdir()
    with pytest.raises(RoofdiffError, match=cause) as refusal:
        detect(pair[0], bad := make(folder), run.folder, overwrite=True)
    assert str(bad) in str(refusal.value)
    assert run.contents() == files


def test_a_grid_past_the_limit_is_refused(detect, tmp_path):
    vast = header(tmp_path / "a.vrt", 400_000)
    with pytest.raises(RoofdiffError, match="160 gigapixels, over the limit of 50"):
        detect(vast, vast)


def test_plain_images_of_different_sizes_are_refused(detect, tmp_path):
    with pytest.raises(RoofdiffError, match=r"320 × 256.*320 × 99"):
        detect(save_plain(tmp_path / "a.png", IMAGE), save_plain(tmp_path / "b.png", IMAGE[:99]))
