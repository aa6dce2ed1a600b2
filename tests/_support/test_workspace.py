import os
import subprocess
import sys

import pytest
from support import command, decide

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


def test_an_error_of_the_caller_is_not_blamed_on_the_folder(pair, detect, tmp_path):
    with pytest.raises(FileNotFoundError, match="log"):
        detect(*pair, progress=lambda _: (tmp_path / "logs" / "a.log").open("a"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_not_blamed_on_an_input(later, layer, toy, tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    arguments = "detect", layer, later, "-o", tmp_path / "out", "--model", toy
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    message = command(*arguments, preexec_fn=limit, env=environment).stderr.splitlines()[-1]
    assert "out: cannot be written (File too large)" in message
