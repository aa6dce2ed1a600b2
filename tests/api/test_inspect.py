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
