"""Runs inside the system's Python, which has QGIS. Prints what happened, as JSON."""

import json
import os
import sys
from pathlib import Path

from qgis import core

folder, command, model = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
application = core.QgsApplication([], False, str(folder / "profile"))
application.initQgis()
sys.path += [f"{core.QgsApplication.pkgDataPath()}/python/plugins", str(folder / "plugins")]


def main():
    import processing
    import roofdiff_qgis
    from processing.core.Processing import Processing

    Processing.initialize()
    (plugin := roofdiff_qgis.classFactory(None)).initGui()
    project, seen, progress = core.QgsProject.instance(), {}, []
    before, after = (core.QgsRasterLayer(str(folder / f"{n}.tif")) for n in ("before", "after"))
    lots = core.QgsVectorLayer(str(folder / "lots.gpkg")).materialize(core.QgsFeatureRequest())
    project.addMapLayers([before, after, lots])

    def run(name, output, feedback=None, **values):
        context = core.QgsProcessingContext()
        context.setProject(project)
        values["OUTPUT"] = str(folder / output)
        algorithm = core.QgsApplication.processingRegistry().createAlgorithmById(f"roofdiff:{name}")
        try:
            result, _ = algorithm.run(
                values, context, feedback or core.QgsProcessingFeedback(), {}, False
            )
        except core.QgsProcessingException as error:
            seen[output] = str(error)
            return None
        layers = {
            d.name: core.QgsVectorLayer(s) for s, d in context.layersToLoadOnCompletion().items()
        }
        seen[output] = {name: [v.featureCount(), v.renderer().type()] for name, v in layers.items()}
        return result["BUILDINGS"]

    dates = {"BEFORE": before, "AFTER": after, "MODEL": model}
    os.environ["PATH"] = "/nowhere"
    run("detect", "missing", **dates)
    processing.core.ProcessingConfig.ProcessingConfig.setSettingValue("ROOFDIFF_COMMAND", command)
    (watched := core.QgsProcessingFeedback()).progressChanged.connect(progress.append)
    found = run("detect", "run", watched, PARCELS=lots, DATES="2019 2024", **dates)
    run("export", "export", RUN=found, CRS="EPSG:2277")
    layer = run("footprints", "roofs", IMAGE=before, MODEL=model)
    run("detect", "layer", FOOTPRINTS=layer, AFTER=after, MODEL=model)
    run("detect", "refused", DATES="2024 2019", **dates)
    (cancelling := core.QgsProcessingFeedback()).progressChanged.connect(cancelling.cancel)
    run("detect", "cancelled", cancelling, **dates)
    plugin.unload()
    print(json.dumps(seen | {"progress": progress}), flush=True)


main()
os._exit(0)  # QGIS may crash while it is torn down
