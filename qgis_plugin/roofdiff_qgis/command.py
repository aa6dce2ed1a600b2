"""Running roofdiff as a subprocess. QGIS cannot import it, as its wheels bundle their own GDAL."""

import json
import os
import queue
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

SETTING = "ROOFDIFF_COMMAND"
MISSING = (
    "The roofdiff command was not found. Install it outside QGIS, with Python 3.11 or later, by "
    "running `pipx install .` in the roofdiff folder. If QGIS still cannot find it, enter its path "
    "under Settings > Options > Processing > Providers > roofdiff."
)
# QGIS sets these for its own Python, GDAL and PROJ, so they are not passed to the subprocess.
QGIS_ENV_VARS = "PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH"
QGIS_ENV_VARS += ("PROJ_NETWORK",)  # offline, it would make every datum shift fail


def run(arguments: list[str], feedback: QgsProcessingFeedback) -> None:
    """Run roofdiff and show its progress. Cancelling kills it; the run can be resumed later."""
    search = os.pathsep.join([os.environ.get("PATH", ""), str(Path.home() / ".local" / "bin")])
    if not (
        program := shutil.which(ProcessingConfig.getSetting(SETTING) or "roofdiff", path=search)
    ):
        raise QgsProcessingException(MISSING)
    environment = {name: value for name, value in os.environ.items() if name not in QGIS_ENV_VARS}
    lines: queue.Queue = queue.Queue()
    with subprocess.Popen(
        [program, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment | {"PYTHONUTF8": "1"},
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        threading.Thread(target=_forward, args=(process.stdout, lines), daemon=True).start()
        said = _follow(lines, feedback)
        if feedback.isCanceled():
            process.kill()
            raise QgsProcessingException("Cancelled. To resume, run again with the same settings.")
    if process.returncode:
        raise QgsProcessingException(said[-1] if said else "roofdiff stopped without a message.")


def _forward(stream: IO[str], lines: queue.Queue) -> None:
    with suppress(ValueError):  # cancelling closes the stream
        for line in stream:
            lines.put(line.rstrip())
    lines.put(None)


def _follow(lines: queue.Queue, feedback: QgsProcessingFeedback) -> list[str]:
    """Show the output until it ends or is cancelled. Returns the lines that are not events."""
    said = []
    while not feedback.isCanceled():
        with suppress(queue.Empty):
            if (line := lines.get(timeout=0.1)) is None:
                break
            if line.startswith('{"text"'):
                event = json.loads(line)
                feedback.setProgress(
                    100 * event["done"] / event["total"] if event["total"] else 100
                )
                if not event["done"]:
                    feedback.setProgressText(event["text"])
            else:
                feedback.pushInfo(line)
                said.append(line)
    return said
