import pytest

from roofdiff.reproduction.tables import TABLES
from roofdiff.scoring.counts import Counts
from roofdiff.scoring.significance import McNemar, paired_bootstrap

TABLE_4 = [row[at : at + 3] for row in TABLES["dfanet-4"].rows[:6] for at in (1, 5)]


@pytest.mark.parametrize("cells", TABLE_4)
def test_mcnemar_gives_table_4_from_its_a_and_b(cells):
    a, b, chi2 = (round(float(cell) * 1e6) for cell in cells)
    test = McNemar(a, b)
    assert test.chi2 == pytest.approx(chi2, abs=150)  # A and B are printed to the nearest 100
    assert test.p < 0.001


def test_mcnemar_p_is_the_chi_squared_tail():
    assert McNemar(60, 40).p == pytest.approx(0.0455, abs=1e-4)
    assert McNemar(0, 0).p == 1


def test_the_bootstrap_tells_a_steady_gain_from_one_lucky_scene():
    plain = [Counts(80, 20, 20 + scene) for scene in range(8)]
    steady = paired_bootstrap([Counts(c.tp, 15, c.fn) for c in plain], plain)
    lucky = paired_bootstrap(
        [Counts(900, 0, 20), *(Counts(80, 21, c.fn) for c in plain[1:])], plain
    )
    assert lucky.difference > steady.difference > steady.low > 0
    assert (steady.significant, lucky.significant) == (True, False)
    assert steady.p < 0.001 < 0.05 < lucky.p
    assert not paired_bootstrap([Counts(9, 0, 0)] * 2, [Counts(1, 8, 8)] * 2).significant
