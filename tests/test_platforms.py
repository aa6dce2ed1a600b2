"""What differs on Windows, in a container and on a GPU, as far as Linux on a CPU can show it."""

import mimetypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import loky.backend.context
import numpy as np
import pytest
from support import dates, decide

import roofdiff
from roofdiff._support.parallel import usable_cores
from roofdiff.cli import app
from roofdiff.inference.model import Model
from roofdiff.reviewing.server import application
from roofdiff.reviewing.session import Session
from roofdiff.runs.folder import SavedRun


def test_a_folder_that_would_be_no_file_uri(pair, detect, tmp_path):
    """SQLite takes paths as they are. As URIs, these would fail, and so would a network share."""
    run = detect(*pair, tmp_path / "a?b#c%20")
    decide(run.folder, {1: {"status": "rejected"}})
    assert roofdiff.export(run.folder, tmp_path / "out#1").counts["new"] == 2


def test_scripts_are_served_as_scripts_whatever_the_registry_says(pair, detect):
    run = SavedRun.open(detect(*pair).folder)
    mimetypes.add_type("text/plain", ".js")
    application(Session(run, run.comparison(), "", Mock()), "token")
    assert mimetypes.guess_type("main.js")[0] == "text/javascript"


def test_a_glob_stays_one_argument_on_windows(monkeypatch):
    seen = {}
    monkeypatch.setattr(app, "app", lambda **options: seen.update(options))
    monkeypatch.setattr(app, "gc", Mock())
    app.main()
    assert seen == {"windows_expand_args": False}


def test_a_containers_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr(loky.backend.context, "_cpu_count_cgroup", lambda _: 1)
    assert usable_cores.__wrapped__() == 1


@pytest.mark.parametrize(("device", "at_once"), [("cuda", 1), ("cpu", 3)])
def test_a_gpu_gets_one_call_at_a_time(toy, device, at_once):
    model, running, most = replace(Model.load(toy), device=device), set(), []

    def run(*_):
        running.add(threading.get_ident())
        deadline = time.monotonic() + (0.1 if device == "cuda" else 10)
        while len(running) < 3 and 3 not in most and time.monotonic() < deadline:
            time.sleep(0.01)
        most.append(len(running))
        running.remove(threading.get_ident())
        return [np.zeros((1, 2, 1, 1))] * 3

    model._session.append(SimpleNamespace(run=run))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: model(*dates()), range(3)))
    assert max(most) == at_once
