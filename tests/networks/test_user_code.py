import sys

import pytest

from roofdiff import RoofdiffError
from roofdiff.networks.user_code import imported


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes a file, and imports its `Net`."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(name, code):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(code)
        return imported(f"{path}:Net", "")

    return run


def test_files_of_one_name_and_edits_of_one_file_are_told_apart(load):
    assert [load(f"{folder}/net.py", f"Net = '{folder}'") for folder in "ab"] == ["a", "b"]
    assert load("a/net.py", "Net = 'edited'") == "edited"


@pytest.mark.parametrize("library", ["json", "unused_library"])
def test_a_file_may_be_named_like_a_library(load, library, tmp_path):
    (installed := tmp_path / "installed").mkdir()
    (installed / "unused_library.py").touch()  # a library that nothing has imported yet
    sys.path.append(str(installed))
    theirs = load(f"{library}.py", f"import {library}\nNet = {library}.__file__")
    assert theirs != str(tmp_path / f"{library}.py")


def test_neighbouring_modules_are_never_those_of_another_network(load):
    for folder in "ab":
        load(f"{folder}/own_blocks.py", f"Net = '{folder}'")
    assert load("a/net.py", "from own_blocks import Net") == "a"
    with pytest.raises(RoofdiffError, match=r"from \. import own_blocks"):
        load("b/net.py", "from own_blocks import Net")
    del sys.modules["own_blocks"]
    assert [load(f"{f}/net.py", "from .own_blocks import Net") for f in "ab"] == ["a", "b"]
