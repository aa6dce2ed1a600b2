import json

import numpy as np
import pyogrio
import pytest
from support import Run, box_on_map, command, dates, decide, gis, save_layer, save_plain

import roofdiff

DRAWN = (10, 250, 20, 20)


def reviewed(run):
    decisions = {1: {"status": "accepted", "change": "changed"}, 2: {"status": "rejected"}}
    decide(run.folder, decisions, drawn=[DRAWN])
    return run


@pytest.mark.parametrize(
    ("status", "ids"), [([], [1, 3, 4, 5]), (["--status", "accepted"], [1, 5])]
)
def test_every_file_has_the_review_applied(pair, detect, tmp_path, status, ids):
    lots = save_layer(tmp_path / "lots.gpkg", [box_on_map((0, 200, 99, 99))], {"apn": ["<i>07"]})
    run, out = reviewed(detect(*pair, parcels=lots)), Run(tmp_path / "out")
    before = run.contents()
    result = command("export", run.folder, "-o", out.folder, *status)
    assert result.returncode == 0, result.stderr
    assert run.contents() == before
    for name in ("buildings.gpkg", "buildings.shp", "buildings.geojson"):
        assert list(pyogrio.raw.read(out.folder / name, layer=0, columns=["id"])[3][0]) == ids
    classes = out.raster()
    assert [classes[place] for place in [(50, 60), (125, 125), (20, 260)]] == [3, 0, 1]
    assert np.count_nonzero(classes) / 4 == out.layer()["area_m2"].sum()
    assert sum(json.loads((out.folder / "export.json").read_text())["counts"].values()) == len(ids)
    assert len((out.folder / "buildings.csv").read_text("utf-8").splitlines()) == 1 + len(ids)
    assert '"<i>07",1,100.0' in (out.folder / "parcels.csv").read_text("utf-8")
    report = (out.folder / "report.html").read_text("utf-8")
    assert ("parcel &lt;i&gt;07" in report, "<i>07" in report) == (True, False)


def test_plain_images_export_even_when_they_are_gone(detect, tmp_path):
    paths = [save_plain(tmp_path / f"{index}.png", image) for index, image in enumerate(dates())]
    run = reviewed(detect(*paths, pixel_size=0.3))
    paths[0].unlink()
    result = roofdiff.export(run.folder, tmp_path / "out")
    assert result.counts == {"new": 2, "demolished": 1, "changed": 1}
    assert "no close-ups" in result.notes[0]
    assert not any(
        roofdiff.export(detect(paths[1], paths[1]).folder, tmp_path / "none").counts.values()
    )


def test_it_never_writes_over_a_run_and_refuses_a_later_format(pair, detect, tmp_path):
    run = detect(*pair)
    with pytest.raises(roofdiff.RoofdiffError, match="holds a run"):
        roofdiff.export(run.folder, run.folder, overwrite=True)
    (run.folder / "run.json").write_text(json.dumps(run.record | {"format_version": 99}))
    with pytest.raises(roofdiff.RoofdiffError, match="Upgrade"):
        roofdiff.export(run.folder, tmp_path / "out")


def test_what_is_sent_on_names_no_folder_and_says_what_was_left_out(pair, detect, tmp_path):
    lots = save_layer(tmp_path / "lots.gpkg", [box_on_map((0, 200, 99, 99))], {"apn": ["7"]})
    run = detect(pair[0], save_plain(tmp_path / "plain.png", dates()[1]), parcels=lots)
    decide(run.folder, {2: {"status": "rejected"}})
    result = roofdiff.export(run.folder, tmp_path / "out", status="accepted")
    for path in [*result.files, run.folder / "report.html", run.folder / "buildings.gpkg"]:
        assert tmp_path.parent.name.encode() not in path.read_bytes()
    report = (result.folder / "report.html").read_text("utf-8")
    assert "Not in these totals:</b> 1 rejected, 3 unreviewed." in report
    assert "No building changed" not in report
    assert b"as_written" not in (result.folder / "buildings.gpkg").read_bytes()


def test_an_export_that_was_edited_is_backed_up(pair, detect, tmp_path):
    run, out = detect(*pair), tmp_path / "out"
    for edited in (False, True):
        roofdiff.export(run.folder, out, overwrite=True)
        if edited:
            with gis(out) as database:
                database.execute("DELETE FROM buildings WHERE id = 1")
        roofdiff.export(run.folder, out, overwrite=True)
        assert len(list(out.glob("reviewed-*.gpkg"))) == edited


def test_parcels_are_totalled_even_when_their_layer_is_gone(pair, detect, tmp_path):
    lots = save_layer(tmp_path / "lots.gpkg", [box_on_map((0, 0, 99, 99))], {"apn": ["07"]})
    run = detect(*pair, parcels=lots)
    lots.unlink()
    with gis(run.folder) as database:  # as a run of version 1, with one parcel typed in
        database.execute("UPDATE buildings SET parcel = '08' WHERE id = 2")
        database.execute("ALTER TABLE buildings DROP COLUMN footprint_keys")
        database.execute("DROP TABLE parcels")
        database.execute("DROP TABLE rtree_parcels_geom")
        for table in ("contents", "geometry_columns", "extensions", "ogr_contents"):
            database.execute(f"DELETE FROM gpkg_{table} WHERE table_name = 'parcels'")
    out = Run(roofdiff.export(run.folder, tmp_path / "out").folder)
    assert list(out.layer("parcels")["parcel"]) == ["07", "08", None]
    assert (out.folder / "parcels.html").read_text("utf-8").count("<article>") == 2


def test_a_shapefile_gets_short_field_names_without_a_warning(pair, detect, tmp_path, recwarn):
    run = detect(*pair)
    with gis(run.folder) as database:
        database.execute('ALTER TABLE buildings ADD "Reviewed_again" INTEGER DEFAULT 7')
    out = roofdiff.export(run.folder, tmp_path / "out").folder
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]
    meta, _, _, columns = pyogrio.raw.read(out / "buildings.shp")
    fields = dict(zip(meta["fields"], columns, strict=True))
    assert {"reviewed_a", "footprint", "footprint_", "already_li"} <= fields.keys()
    assert (list(fields["Reviewed_1"]), meta["crs"]) == ([7] * 4, "EPSG:32614")


def test_text_that_a_shapefile_cuts_is_named(pair, detect, tmp_path, recwarn):
    run = detect(*pair)
    decide(run.folder, {1: {"note": "ü" * 200}})
    result = roofdiff.export(run.folder, tmp_path / "out")
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]
    assert "only the first 254 bytes of note" in str(result.notes)
    assert pyogrio.raw.read(result.folder / "buildings.shp", columns=["note"])[3][0][0] == "ü" * 127
