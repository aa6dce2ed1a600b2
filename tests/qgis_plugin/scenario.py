"""Runs inside the system's Python, which has QGIS. Prints what happened, as JSON."""

import json
import os
import sys
from pathlib import Path

from qgis import core

folder, (command, model, server) = Path(sys.argv[1]), sys.argv[2:]
application = core.QgsApplication([], False, str(folder / "profile"))
application.initQgis()
sys.path += [f"{core.QgsApplication.pkgDataPath()}/python/plugins", str(folder / "plugins")]


def main():
    import processing
    import roofdiff_qgis
    from processing.core.Processing import Processing

    Processing.initialize()
    (plugin := roofdiff_qgis.classFactory(None)).initGui()
    registry = core.QgsApplication.processingRegistry()
    project, seen, progress = core.QgsProject.instance(), {}, []
    before, after = (core.QgsRasterLayer(str(folder / f"{n}.tif")) for n in ("before", "after"))
    lots = core.QgsVectorLayer(str(folder / "lots.gpkg")).materialize(core.QgsFeatureRequest())
    project.addMapLayers([before, after, lots])

    def run(name, output, feedback=None, **values):
        context = core.QgsProcessingContext()
        context.setProject(project)
        values["OUTPUT"] = str(folder / output)
        algorithm = registry.createAlgorithmById(f"roofdiff:{name}")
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
    run("export", "no crs", RUN=found, CRS=core.QgsCoordinateReferenceSystem())
    seen["required"] = [
        parameter.name()
        for parameter in registry.algorithmById("roofdiff:detect").parameterDefinitions()
        if not parameter.checkValueIsAcceptable(None)
    ]
    service = f"crs=EPSG:3857&format=image/png&styles=default&layers=ortho&url={server}"
    for kind, uri in {
        "xyz": f"type=xyz&url={server}/%7Bz%7D/%7Bx%7D/%7By%7D.png?key%3Da&zmax=19",
        "wmts": f"tileMatrixSet=web&{service}/1.0.0/WMTSCapabilities.xml",
        "wms": f"{service.replace('3857', '4326')}/wms",
        "arcgis": f"crs='EPSG:3857' format='' layer='7' url='{server}/years/MapServer'",
        "in time": f"tileDimensions=TIME%3D2019&tileMatrixSet=web&{service}/wmts",
    }.items():
        provider = "arcgismapserver" if kind == "arcgis" else "wms"
        project.addMapLayer(served := core.QgsRasterLayer(uri, kind, provider))
        run("detect", kind, **dates | {"AFTER": served, "AOI": str(folder / "area.gpkg")})
    layer = run("footprints", "roofs", IMAGE=before, MODEL=model)
    run("detect", "layer", FOOTPRINTS=layer, AFTER=after, MODEL=model)
    (filtered := core.QgsVectorLayer(layer)).setSubsetString("fid = 1")
    project.addMapLayer(filtered)
    run("detect", "filtered", FOOTPRINTS=filtered, AFTER=before, MODEL=model)
    run("detect", "refused", DATES="2024 2019", **dates)
    (cancelling := core.QgsProcessingFeedback()).progressChanged.connect(cancelling.cancel)
    run("detect", "cancelled", cancelling, **dates)
    roofdiff_qgis.algorithms.command.run = lambda *_: None  # so that no layer is written
    run("footprints", "nothing", IMAGE=before)
    plugin.unload()
    print(json.dumps(seen | {"progress": progress}), flush=True)


main()
os._exit(0)  # QGIS may crash while it is torn down
