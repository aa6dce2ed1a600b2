"""Random steps from two tabs, each of which acts on a list that may be out of date."""

from collections import Counter

import numpy as np
import pytest
import shapely
from support import built, ground, save
from town import reviewing

from roofdiff.errors import DecisionError
from roofdiff.reviewing.queries import Filter, by_id

ACTIONS = ["decide"] * 4 + ["note", "draw", "reshape"] * 2
ACTIONS += ["grid", "all", "split", "merge", "delete", "undo", "undo", "redo"]


def owned(building):
    """What only a step that names an accepted building may change."""
    return building and [building[name] for name in ("status", "change", "outline", "reviewer")]


def random_step(rng, action, seen, selection):
    """Return a request, and the buildings that it names."""
    one = seen[rng.choice(list(seen))]
    outlines = {number: shapely.Polygon(b["outline"][0]) for number, b in seen.items()}
    nearest = sorted(seen.values(), key=lambda b: outlines[b["id"]].distance(outlines[one["id"]]))
    x, y = np.add(outlines[one["id"]].centroid.coords[0], rng.uniform(-12, 12, 2)).tolist()
    rings = [list(shapely.box(x - 14, y - 11, x + 14, y + 11).exterior.coords)]
    status = str(rng.choice(["accepted", "accepted", "rejected"]))
    note = {"id": one["id"], "seen": one["note"] or "", "text": f"<{rng.integers(10**9)}>"}
    return {
        "decide": ("decide", {"buildings": [one], "status": status}, [one]),
        "grid": ("decide", {"buildings": nearest[:3], "status": status}, nearest[:3]),
        "all": ("decide-all", {"filter": {"below": 60}, "status": status, **selection}, []),
        "note": ("note", {"notes": [note]}, []),
        "draw": ("draw", {"rings": rings, "beside": nearest[-1]}, nearest[-1:]),
        "reshape": ("draw", {"rings": rings, "building": one}, [one]),
        "split": ("split", {"building": one, "line": [(x, 0), (x, 300)]}, [one]),
        "merge": ("merge", {"buildings": nearest[:2]}, nearest[:2]),
        "delete": ("delete", {"building": one, "note": one["note"] or ""}, [one]),
    }.get(action, (action, {}, []))


@pytest.mark.parametrize("seed", range(3))
def test_no_accepted_building_or_note_changes_unless_it_was_shown_and_named(detect, tmp_path, seed):
    houses = [(60 + 28 * (n // 4), 60 + 36 * (n % 4), 24, 32) for n in range(12)]
    after = built(ground(), houses)
    run = detect(save(tmp_path / "a.tif", ground()), save(tmp_path / "b.tif", after))
    rng, outcomes = np.random.default_rng(seed), Counter()
    with reviewing(run) as edit:

        def read():
            with edit.session.run.layers() as layers:
                return by_id(layers, range(1000)), edit.session.selection(Filter(below=60))

        views, own_steps = {"A": read(), "B": read()}, {"A": [], "B": []}
        for _ in range(120):
            tab, action, before = str(rng.choice(["A", "B"])), rng.choice(ACTIONS), read()[0]
            name, request, named = random_step(rng, action, *views[tab])
            try:
                edit(name, tab=tab, reviewer=tab, **request)
            except DecisionError as error:
                outcomes[type(error).__name__] += 1
                assert read()[0] == before
                views[tab] = read()
                continue
            outcomes[name] += 1
            now = read()[0]
            changed = {n for n in {*before, *now} if before.get(n) != now.get(n)}
            if name in ("undo", "redo"):  # it returns only to a state that this tab's step replaced
                assert not changed or any(
                    all(
                        owned(now.get(n)) in (owned(was.get(n)), owned(before.get(n)))
                        and owned(before.get(n)) in (owned(left.get(n)), owned(now.get(n)))
                        for n in changed
                    )
                    for was, left in own_steps[tab]
                )
                replaced = [b["note"] for was, left in own_steps[tab] for b in left.values()]
            else:
                shown = {b["id"] for b in named if owned(b) == owned(before.get(b["id"]))}
                for number in changed & before.keys() - shown:
                    if before[number]["status"] == "accepted":
                        assert owned(now.get(number)) == owned(before[number])
                replaced = [request.get("note"), *(n["seen"] for n in request.get("notes", []))]
            kept = " ".join(building["note"] or "" for building in now.values())
            assert all(b["note"] in replaced or (b["note"] or "") in kept for b in before.values())
            own_steps[tab].append((before, now))
            views[tab] = read()
    assert outcomes["ConflictError"] and len(outcomes) >= 10
