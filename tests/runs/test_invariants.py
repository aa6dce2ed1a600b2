"""What holds after any sequence of detecting, deciding, editing, rerunning and exporting."""

import numpy as np
import pytest
import shapely
from support import NEW, Run, as_blob, box_on_map, built, decide, gis, ground, save

import roofdiff

# Faint wings, so that each threshold gives other outlines.
WINGS = [((40, 82, 24, 20), (180, 120, 100)), ((140, 110, 16, 32), (188, 120, 100))]
STEPS = ["decide"] * 3 + ["note", "reshape", "delete", "draw", "rerun", "rerun", "export", "fly"]


def flight(folder, seed):
    after = built(ground(seed=seed), NEW)
    for box, colour in WINGS:
        after = built(after, [box], colour)
    return save(folder / f"{seed}-a.tif", ground(seed=seed)), save(folder / f"{seed}-b.tif", after)


def ground_of(layer, status):
    return shapely.union_all(layer["geometry"][layer["status"] == status])


def check_totals(run, counts):
    """No ground is counted twice, and areas follow outlines."""
    layer = run.layer()
    counted = layer["status"] != "rejected"
    areas = shapely.area(layer["geometry"][counted])
    assert shapely.union_all(layer["geometry"][counted]).area == pytest.approx(areas.sum(), abs=0.1)
    assert layer["area_m2"][counted] == pytest.approx(areas, abs=0.01)
    assert sum(counts.values()) == counted.sum()
    assert len(set(layer["id"])) == len(layer["id"])


def check_work_is_kept(earlier, later):
    """No verdict spreads or is lost, and the user's text stays on its ground."""
    was, now = ground_of(earlier, "accepted"), ground_of(later, "accepted")
    assert (now - was).area < 0.1
    accepted = earlier["geometry"][earlier["status"] == "accepted"]
    overlapped = shapely.area(accepted).sum() > was.area + 0.1  # then a thin remainder may go
    assert (was - now).area < (0.15 * was.area if overlapped else 0.1)
    for text, shape in zip(later["permit"], later["geometry"], strict=True):
        if text:
            assert (
                shape - shapely.union_all(earlier["geometry"][earlier["permit"] == text])
            ).area < 0.1
    alone = [
        text
        for text, shape in zip(earlier["permit"], earlier["geometry"], strict=True)
        if text and shapely.intersects(earlier["geometry"], shape).sum() == 1
    ]
    assert set(alone) <= set(later["permit"])


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_keeps_the_users_work_and_true_totals(detect, tmp_path, seed):
    rng, sources = np.random.default_rng(seed), flight(tmp_path, 0)
    run = detect(*sources)
    with gis(run.folder) as database:
        database.execute("ALTER TABLE buildings ADD permit TEXT")
    for turn, step in enumerate([*rng.choice(STEPS, 12), "rerun", "export"]):
        earlier, stored = run.layer(), (run.folder / "buildings.gpkg").read_bytes()
        number = int(rng.choice([*earlier["id"], 0]))
        row, column, _, _ = NEW[rng.integers(len(NEW))]
        box = (row + int(rng.integers(-12, 12)), column + int(rng.integers(-12, 12)), 24, 32)
        if step == "decide":
            decide(run.folder, {number: {"status": str(rng.choice(["accepted", "rejected"]))}})
        elif step == "draw":
            decide(run.folder, {}, drawn=[box])
        elif step == "export":
            every = ["accepted", "unreviewed", "rejected"]
            kept = Run(roofdiff.export(run.folder, tmp_path / f"all{turn}", status=every).folder)
            check_work_is_kept(earlier, kept.layer())
            result = roofdiff.export(run.folder, tmp_path / f"out{turn}")
            check_totals(Run(result.folder), result.counts)
            assert (run.folder / "buildings.gpkg").read_bytes() == stored
        elif step in ("rerun", "fly"):
            sources = flight(tmp_path, turn + 1) if step == "fly" else sources
            run = detect(
                *sources, run.folder, overwrite=True, threshold=rng.choice([0.2, 0.5, 0.9])
            )
            check_totals(run, run.record["counts"])
            assert stored in [path.read_bytes() for path in run.folder.glob("reviewed-*.gpkg")]
            if step == "fly":
                assert set(run.layer()["status"]) == {"unreviewed"}
            else:
                check_work_is_kept(earlier, run.layer())
        else:
            change, value = {
                "note": ("UPDATE buildings SET permit = ?", [f"permit {turn}"]),
                "reshape": ("UPDATE buildings SET geom = ?", [as_blob(box_on_map(box))]),
                "delete": ("DELETE FROM buildings", []),
            }[step]
            with gis(run.folder) as database:
                database.execute(f"{change} WHERE id = {number}", value)
