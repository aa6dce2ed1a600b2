from importlib import import_module

import pytest
from support import built, dates, save

import roofdiff


def test_it_foretells_the_run(toy, detect, pair, tmp_path):
    after = save(tmp_path / "a.tif", built(dates()[1], [(0, 0, 64, 320)], 0), nodata=0)
    facts, record = roofdiff.inspect(pair[0], after, model=toy), detect(pair[0], after).record
    assert all(facts[part] == record[part] for part in ("inputs", "grid", "registration"))
    assert facts["inputs"]["after"]["validity_from"] == ["nodata"]
    assert facts["overlap_m2"] == 128 * 160
    assert facts["estimates"]["valid_overlap_m2"] == pytest.approx(record["areas_m2"]["assessed"])


def test_its_time_is_shared_among_more_cores_than_the_sample_has_blocks(toy, pair, monkeypatch):
    module, hour = import_module("roofdiff.api.inspect"), 3600
    monkeypatch.setattr("roofdiff.api.pipeline.usable_cores", lambda: 16)
    monkeypatch.setattr(module, "_timed", lambda *_: (None, 16 * hour))
    estimates = roofdiff.inspect(*pair, model=toy)["estimates"]
    assert (estimates["blocks_sampled"], estimates["seconds"] // hour) == (1, 1)
