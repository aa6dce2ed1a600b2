"""The time of `detect` through the QGIS plugin, beside that of the command.

The plugin's time includes opening the result's layers, and excludes starting QGIS.
"""

import os
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from common import arguments, conclude, measure, tiled_pair

SIDES, MAX_RATIO = (1024, 4096), 1.3
QGIS_PYTHON, PLUGINS = "/usr/bin/python3", Path(__file__).parents[1] / "qgis_plugin"
IN_QGIS = """
import os, sys, time
from qgis import core

plugins, before, after, output = sys.argv[1:]
application = core.QgsApplication([], False, f"{output}-profile")
application.initQgis()
sys.path += [f"{application.pkgDataPath()}/python/plugins", plugins]
import processing, roofdiff_qgis

processing.core.Processing.Processing.initialize()
(plugin := roofdiff_qgis.classFactory(None)).initGui()
started = time.perf_counter()
processing.runAndLoadResults("roofdiff:detect", dict(BEFORE=before, AFTER=after, OUTPUT=output))
assert core.QgsProject.instance().count()
print(time.perf_counter() - started, flush=True)
os._exit(0)  # QGIS may crash while it is torn down
"""


def through_plugin(pair: list[Path], output: Path) -> float:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "PATH": path}
    command = [QGIS_PYTHON, "-B", "-c", IN_QGIS, PLUGINS, *pair, output]
    return float(subprocess.check_output(command, env=environment).split()[-1])


def main() -> None:
    data, targets = arguments(__doc__).parse_args().data, {}
    for side in SIDES:
        with TemporaryDirectory() as scratch:
            pair = tiled_pair(data, side, folder := Path(scratch))
            command = measure("detect", *pair, "-o", folder / "command").seconds
            plugin = through_plugin(pair, folder / "plugin")
        title = f"{side} px: {plugin:.1f} s in QGIS, and {command:.1f} s as a command"
        targets[title] = plugin <= MAX_RATIO * command
    conclude(targets)


if __name__ == "__main__":
    main()
