import io
import json
import logging

import numpy as np
import pytest
from support import classes

from roofdiff import CancelledError, Event, Reporter

NOTE = "Writing the files"


def test_a_callback_and_the_log_hear_of_a_run_and_the_terminal_does_not(
    pair, detect, caplog, capfd
):
    events = []
    with caplog.at_level(logging.INFO, "roofdiff"):
        detect(*pair, progress=events.append)
    assert events == [*(Event("Comparing images", done, 6) for done in range(7)), Event(NOTE)]
    assert caplog.messages == [NOTE]
    assert capfd.readouterr() == ("", "")


def test_events_can_be_lines_of_json(pair, detect):
    detect(*pair, progress=Reporter.json_lines(stream := io.StringIO()))
    events = [json.loads(line) for line in stream.getvalue().splitlines()]
    assert events[-2] == {"text": "Comparing images", "done": 6, "total": 6}


def test_a_cancelled_run_continues(pair, detect, tmp_path):
    reporter = Reporter(lambda event: event.done == 2 and reporter.cancel())
    with pytest.raises(CancelledError):
        detect(*pair, tmp_path / "out", progress=reporter)
    run = detect(*pair, tmp_path / "out")
    assert run.record["blocks_computed"] == 4
    assert np.array_equal(run.raster(), classes())
