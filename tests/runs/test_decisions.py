import pytest
import shapely

from roofdiff.errors import DecisionError
from roofdiff.runs import decisions
from roofdiff.runs.decisions import Verdict
from roofdiff.runs.folder import SavedRun

UNSEEN, ACCEPTED = Verdict("unreviewed", "new"), Verdict("accepted", "new")


def test_each_step_can_be_undone_and_none_overwrites_an_unseen_one(pair, detect):
    run = SavedRun.open(detect(*pair).folder)
    with run.layers(writing=True) as layers:
        at_first = list(layers.buildings())
        assert decisions.decide(layers, 1, ACCEPTED, UNSEEN)
        assert not decisions.decide(layers, 1, Verdict("rejected", "new"), UNSEEN)
        assert decisions.decide(layers, 1, UNSEEN, ACCEPTED)
        drawn = decisions.draw_building(
            layers, shapely.box(-9, 0, 20, 20), "new", run.pair().layout
        )
        assert decisions.building(layers, drawn).area_m2 == 100
        decisions.erase_building(layers, drawn)
        for number in (1, drawn):
            with pytest.raises(DecisionError, match=f"Building {number}"):
                decisions.erase_building(layers, number)
        assert list(layers.buildings()) == at_first
