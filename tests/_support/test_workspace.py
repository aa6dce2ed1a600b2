import subprocess
import sys

import pytest
from support import decide

KILLED = """
import os, pathlib, sys, roofdiff
replace, moves = pathlib.Path.replace, iter(range(int(sys.argv[1])))

def counted(path, target):
    if pathlib.Path(sys.argv[4], ".unfinished/publishing").exists() and next(moves, None) is None:
        os._exit(9)
    return replace(path, target)

pathlib.Path.replace = counted
roofdiff.detect(*sys.argv[2:5], model=sys.argv[5], overwrite=True)
"""


@pytest.mark.parametrize("moves", [0, 4, 9, 10, 14, 18])
def test_decisions_survive_a_kill_at_any_point_of_publishing(pair, toy, detect, moves):
    run = detect(*pair)
    decide(run.folder, {1: {"status": "accepted"}})
    killed = subprocess.run([sys.executable, "-c", KILLED, str(moves), *pair, run.folder, toy])
    assert killed.returncode == 9
    assert detect(*pair, run.folder).record["statuses"] == {"accepted": 1, "unreviewed": 3}
    assert not (run.folder / ".unfinished").exists()
