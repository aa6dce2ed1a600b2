"""Any sequence of checks, decisions, edits, reruns and exports keeps the promises about layers."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support import Run, box_on_map, built, ground, save, save_layer, toy_model
from town import curved, exported, query, reviewing, rings, save_wkb, shown, stored_wkb, walls

import roofdiff

SHAPE = 300, 300
SITES = [
    (15 + 56 * (n // 4) + 3 * (n % 3), 12 + 70 * (n % 4) + 4 * (n // 4), 24, 32) for n in range(20)
]
FIXED, OPEN = SITES[:14], SITES[14:]  # the town always has the first
YEARS = 3
offsets, picks = st.sampled_from([(0, 0), (2.5, -1.5), (12, 0)]), st.integers(0, 99)
towns = st.sets(st.sampled_from(OPEN))


class County(RuleBasedStateMachine):
    @initialize(offset=offsets, standing=towns)
    def survey(self, offset, standing):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, self.year = Path(self.scratch.name), 0
        self.model = toy_model(self.folder / "toy.onnx", tile=320)
        shapes = [walls(site, offset) for site in SITES[:18]]
        cellar, farm = shapes[14].buffer(-2, join_style="mitre"), shapes[0] | shapes[15]
        wkb = [farm.wkb, cellar.wkb, shapes[14].wkb, *map(curved, shapes[1:14] + shapes[16:])]
        self.layer = save_wkb(
            self.folder / "layer.gpkg", wkb, {"bldg_id": [f"B{n}" for n in range(len(wkb))]}
        )
        lots = [box_on_map((0, left, 300, 100)) for left in (0, 0, 100)]
        self.lots = save_layer(self.folder / "lots.gpkg", lots, {"apn": ["1", "2", "3"]})
        self.fly(standing)

    def fly(self, standing):
        self.year, self.decided, self.issued = self.year + 1, {}, {}
        self.roofs = [*FIXED, *sorted(standing)]
        self.image = save(self.folder / f"{self.year}.tif", built(ground(SHAPE), self.roofs))
        self.run = Run(self.folder / f"run{self.year}")
        self.rerun(10)

    @rule(min_area=st.sampled_from([10, 100]))
    def rerun(self, min_area):
        options = {"model": self.model, "parcels": self.lots, "min_area": min_area}
        roofdiff.detect(self.layer, self.image, self.run.folder, overwrite=True, **options)

    def pick(self, index):
        numbers = self.run.layer()["id"]
        return int(numbers[index % len(numbers)])

    @precondition(lambda self: len(self.run.layer()["id"]))
    @rule(index=picks, status=st.sampled_from(["accepted", "accepted", "rejected"]))
    def decide(self, index, status):
        with reviewing(self.run) as edit:
            edit("decide", buildings=[shown(self.run, number := self.pick(index))], status=status)
        self.decided[number] = status

    @precondition(lambda self: len(self.run.layer()["id"]))
    @rule(index=picks)
    def move_a_corner(self, index):
        layer, number = self.run.layer(), self.pick(index)
        corners = shapely.get_coordinates(layer["geometry"][layer["id"] == number][0])[:-1]
        pixels = (corners - [620_000, 3_370_000]) * [2, -2]
        pixels[0, 0] += 0.4
        with reviewing(self.run) as edit:
            edit("draw", rings=[pixels.tolist()], building=shown(self.run, number))

    @rule(site=st.sampled_from(SITES[12:]), change=st.sampled_from(["new", "demolished"]))
    def draw(self, site, change):
        layer = self.run.layer()
        there = shapely.intersects(layer["geometry"], box_on_map(site)) & (
            layer["change"] == change
        )
        clicked = layer["id"][there & (layer["status"] == "accepted")]  # in order to redraw it
        with reviewing(self.run) as edit:
            beside = shown(self.run, clicked[0]) if len(clicked) else None
            reply = edit("draw", rings=rings(site), change=change, beside=beside)
        gone = {number for number, building in reply["buildings"].items() if building is None}
        self.decided = {n: s for n, s in self.decided.items() if n not in gone} | {
            reply["show"][0]["id"]: "accepted"
        }

    @rule()
    def export(self):
        self.out = exported(self.run, self.folder / f"out{self.year}")
        table = "layer" if self.year == 1 else "footprints"
        rows = dict(query(self.layer, f"SELECT fid, bldg_id FROM {table}"))
        changes = query(
            self.out.folder / "buildings.gpkg",
            "SELECT footprint_keys, change, status FROM buildings",
        )
        named = {
            rows[int(key.split(":")[0])]: change
            for keys, change, status in changes
            for key in (keys or "").split()
            if status == "accepted"
        }
        given, updated = (
            stored_wkb(self.layer, table),
            stored_wkb(self.out.folder / "footprints.gpkg"),
        )
        assert all(updated.get(name) == wkb for name, wkb in given.items() if name not in named)
        assert all(
            updated.get(name) != given[name] for name in named if named[name] == "demolished"
        )
        assert len(updated) == len(self.out.layer("footprints")["bldg_id"])
        shapes = self.out.layer("footprints")
        for name, shape in zip(shapes["bldg_id"], shapes["geometry"], strict=True):
            assert self.issued.setdefault(name, shape).envelope.intersects(shape)
        buildings, parcels = self.out.layer(), self.out.layer("parcels")
        ids = " ".join(parcels["building_ids"]).split()
        assert sorted(map(int, ids)) == sorted(buildings["id"])
        assert (parcels["new_m2"] + parcels["demolished_m2"]).sum() == pytest.approx(
            buildings["area_m2"].sum(), abs=0.1
        )

    @precondition(lambda self: self.year < YEARS)
    @rule(standing=towns)
    def next_year(self, standing):
        self.export()
        self.layer = self.out.folder / "footprints.gpkg"
        self.fly(standing)

    @invariant()
    def no_decision_is_lost(self):
        layer = self.run.layer()
        assert self.decided.items() <= dict(zip(layer["id"], layer["status"], strict=True)).items()

    @invariant()
    def everything_lies_on_the_image(self):
        sites = shapely.union_all([box_on_map(site) for site in SITES]).buffer(1)
        for name in ("buildings", "inventory"):
            assert np.all(sites.contains(self.run.layer(name)["geometry"]))

    def teardown(self):
        if hasattr(self, "scratch"):
            self.scratch.cleanup()


TestCounty = County.TestCase
TestCounty.settings = settings(max_examples=8, stateful_step_count=14)
