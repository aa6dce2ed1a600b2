"""The guide's commands run as they are written."""

import re
import shlex
from pathlib import Path

from support import command

GUIDE = Path(__file__).parents[1] / "docs" / "guide.md"


def test_the_guide_leads_from_the_demo_to_the_sheets(tmp_path):
    text = GUIDE.read_text("utf-8").replace("\\\n", " ")
    # `review` waits for a person, and `train` takes minutes.
    for line in re.findall(r"(?m)^roofdiff ((?!review|train).*)$", text):
        result = command(*shlex.split(line, comments=True), cwd=tmp_path)
        assert result.returncode == 0, f"{line}: {result.stderr}"
    assert list(tmp_path.glob("*/parcels.html"))
