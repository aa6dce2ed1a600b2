"""Imagery from map services, on this test's own server."""

from datetime import date, timedelta

import cv2
import numpy as np
import pytest
from map_server import KEY, png, serving
from support import ORIGIN, ROOF, STANDING, UTM, box_on_map, built, dates, ground, save, save_layer

import roofdiff
from roofdiff import RoofdiffError

COUNTS = {"new": 3, "demolished": 1, "changed": 0}
XYZ = "URL/{z}/{x}/{y}.png"
ADDRESSES = [
    XYZ,
    "URL/tms/{z}/{x}/{-y}.png",
    "WMTS:URL/wmts,layer=ortho",
    "URL/1.0.0/WMTSCapabilities.xml|layername=ortho",
    "WMS:URL/wms?LAYERS=ortho&SRS=EPSG:4326&FORMAT=image/png&BBOX=-99,29,-96,32",
    "URL/wms?service=WMS&request=GetCapabilities",
    "URL/rest/services/cached/MapServer",
    "URL/rest/services/dynamic/MapServer?f=json",
    "URL/rest/services/years/MapServer/7",
    "URL/rest/services/years/MapServer|layername=7",
    f"URL/private/ImageServer?token={KEY}",
]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("roofdiff.imagery.fetching.RETRY_SECONDS", (0, 0))
    with serving(dates()[1].transpose(2, 0, 1), ORIGIN, UTM) as running:
        yield running


@pytest.fixture
def check(detect, pair, server, tmp_path):
    """Compares an earlier file with the service."""
    aoi = save_layer(tmp_path / "aoi.gpkg", [box_on_map((0, 0, 256, 320))])

    def run(address=XYZ, output=None, before=pair[0], **options):
        return detect(before, address.replace("URL", server.url), output, **{"aoi": aoi} | options)

    return run


@pytest.mark.parametrize("address", ADDRESSES)
def test_each_kind_of_service_gives_the_buildings_of_the_file(check, address):
    run = check(address)
    assert run.record["counts"] == COUNTS
    assert run.layer()["area_m2"] == pytest.approx(192, rel=0.08)


def test_gdals_description_of_a_service_is_read(check, server, tmp_path):
    url = f"<GetCapabilitiesUrl>{server.url}/wmts</GetCapabilitiesUrl>"
    (path := tmp_path / "a.xml").write_text(f"<GDAL_WMTS>{url}<Layer>ortho</Layer></GDAL_WMTS>")
    assert check(str(path)).record["counts"] == COUNTS


@pytest.mark.parametrize(("zooms", "used"), [(range(20), 18), (range(18), 17), ([19], 19)])
def test_the_zoom_level_suits_the_model(check, server, zooms, used):
    server.zooms = zooms
    assert check().record["counts"] == COUNTS
    assert list(server.served) == [used]


def test_nothing_is_fetched_twice_and_no_key_is_stored(check, server, tmp_path):
    address = f"URL/private/{KEY}/{{z}}/{{x}}/{{y}}.png?key={KEY}"
    run = check(address)
    assert not any(KEY.encode() in (content or b"") for content in run.contents().values())
    server.requests.clear()
    assert check(address, run.folder, overwrite=True).record["blocks_computed"] == 0
    moved = run.folder.rename(tmp_path / "moved")
    assert "has moved" not in str(roofdiff.export(moved, tmp_path / "out").notes)
    assert server.requests == []
    check(address, moved, overwrite=True, dates=(2019, 2025))  # the service may have changed
    assert server.requests


def test_old_imagery_is_fetched_again_and_kept_if_that_fails(check, server, monkeypatch):
    class Later(date):
        @classmethod
        def today(cls):
            return date.today() + timedelta(8)

    run, server.fault = check(), lambda _: (500, b"")
    earlier = run.contents()
    monkeypatch.setattr("roofdiff.imagery.fetching.date", Later)
    with pytest.raises(RoofdiffError, match="HTTP status 500"):
        check(XYZ, run.folder, overwrite=True)
    assert run.contents() == earlier


def with_roof(reply):
    return lambda tile: reply if (tile[..., :3] == ROOF).all(axis=2).any() else None


WHITE = np.full((256, 256, 4), 255, np.uint8)
NOTICE = cv2.putText(np.full_like(WHITE, 204), "No data", (60, 130), 0, 1, (250, 250, 250, 204))


@pytest.mark.parametrize(
    ("address", "reply"),
    [
        *((XYZ, (200, png(tile))) for tile in (WHITE, NOTICE)),
        *((one, (404, b"")) for one in (XYZ, "WMTS:URL/wmts,layer=ortho", "URL/cached/MapServer")),
    ],
    ids=["white", "notice", "XYZ", "WMTS", "ArcGIS"],
)
def test_a_missing_or_blank_tile_is_not_analysed(check, tmp_path, address, reply):
    land = built(ground((700, 700)), STANDING)
    with serving(land.transpose(2, 0, 1), ORIGIN, UTM) as other:
        other.fault = with_roof(reply)
        aoi = save_layer(tmp_path / "wide.gpkg", [box_on_map((0, 0, 700, 700))])
        run = check(
            address.replace("URL", other.url), None, save(tmp_path / "a.tif", land), aoi=aoi
        )
    assert not any(run.record["counts"].values())
    assert run.record["areas_m2"]["not_assessed"] > 2000


@pytest.mark.parametrize(
    ("reply", "cause"),
    [((500, b""), "HTTP status 500"), ((200, b"<html>Log in"), "cannot be read")],
)
def test_a_tile_that_fails_is_an_error_and_the_run_continues(check, server, tmp_path, reply, cause):
    server.fault = with_roof(reply)
    with pytest.raises(RoofdiffError, match=cause) as refusal:
        check(f"{XYZ}?key={KEY}", tmp_path / "out")
    assert KEY not in str(refusal.value)
    faults = [reply]
    server.fault = lambda _: faults and faults.pop()
    assert check(f"{XYZ}?key={KEY}", tmp_path / "out").record["counts"] == COUNTS


@pytest.mark.parametrize(
    ("address", "options", "cause"),
    [
        (XYZ, {"aoi": None}, "needs an area.*`aoi`"),
        (f"{XYZ}|layername=2019", {}, "lists no layers"),
        ("URL/years/MapServer|layername=Aerial", {}, "Pass its number"),
        ("WMTS:URL/wmts", {}, "ortho, other.*layername="),
        ("URL/private/wrong-k3y-in-path/{z}/{x}/{y}?key=wrong-k3y", {}, "HTTP status 403"),
    ],
)
def test_mistakes_name_their_cause(check, address, options, cause):
    with pytest.raises(RoofdiffError, match=cause) as refusal:
        check(address, **options)
    assert "k3y" not in str(refusal.value)


def test_a_service_with_only_coarse_levels_is_refused(check, server):
    server.zooms = range(15)
    with pytest.raises(RoofdiffError, match=r"no imagery of 1\.5 m/pixel or finer"):
        check()
