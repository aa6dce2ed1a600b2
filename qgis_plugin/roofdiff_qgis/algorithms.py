"""The Processing algorithms. Each turns its parameters into the command's options."""

from pathlib import Path
from typing import Any, ClassVar

from qgis import core

from . import command, services

Values = dict[str, Any]
POLYGONS = [core.QgsProcessing.SourceType.TypeVectorPolygon]
DECIMAL = core.QgsProcessingParameterNumber.Type.Double


def polygons(name: str, title: str) -> core.QgsProcessingParameterDefinition:
    return core.QgsProcessingParameterFeatureSource(name, title, POLYGONS, optional=True)


def field(name: str, title: str, of: str) -> core.QgsProcessingParameterDefinition:
    return core.QgsProcessingParameterField(name, title, None, of, optional=True)


def text(name: str, title: str) -> core.QgsProcessingParameterDefinition:
    return core.QgsProcessingParameterString(name, title, optional=True)


def rules() -> list[core.QgsProcessingParameterDefinition]:
    return [
        polygons("AOI", "Area of interest"),
        text("MODEL", "Model (default, open, or the path of a model.onnx file)"),
        core.QgsProcessingParameterNumber(
            "THRESHOLD", "Probability threshold", DECIMAL, None, True, 0.01, 1
        ),
        core.QgsProcessingParameterNumber("MIN_AREA", "Minimum area (m²)", DECIMAL, 10, True, 0),
    ]


class Algorithm(core.QgsProcessingAlgorithm):
    TITLE: ClassVar[str]
    RESULTS: ClassVar[dict[str, list[str]]]  # the layers to load, by file

    def inputs(self) -> list[core.QgsProcessingParameterDefinition]:
        raise NotImplementedError

    def arguments(self, given: dict[str, str]) -> tuple[list[str], list[str]]:
        """Return extra options and the positional arguments, removing those used from `given`."""
        raise NotImplementedError

    def name(self) -> str:
        return type(self).__name__.lower()

    def displayName(self) -> str:
        return self.TITLE

    def shortHelpString(self) -> str:
        return self.__doc__

    def createInstance(self) -> "Algorithm":
        return type(self)()

    def initAlgorithm(self, configuration: object = None) -> None:
        for parameter in self.inputs():
            self.addParameter(parameter)
        self.addParameter(
            core.QgsProcessingParameterBoolean("OVERWRITE", "Overwrite existing results", False)
        )
        self.addParameter(core.QgsProcessingParameterFolderDestination("OUTPUT", "Output folder"))
        self.addOutput(core.QgsProcessingOutputVectorLayer("BUILDINGS", "Buildings"))

    def processAlgorithm(
        self,
        values: Values,
        context: core.QgsProcessingContext,
        feedback: core.QgsProcessingFeedback,
    ) -> Values:
        given = {
            parameter.name(): self._as_text(parameter, values, context, feedback)
            for parameter in self.inputs()
            if values.get(parameter.name()) not in (None, "", core.NULL)
        }
        given = {name: value for name, value in given.items() if value}  # such as an empty CRS
        folder = Path(self.parameterAsString(values, "OUTPUT", context))
        options, positional = self.arguments(given)
        options += [f"--{name.lower().replace('_', '-')}={value}" for name, value in given.items()]
        if self.parameterAsBool(values, "OVERWRITE", context):
            options.append("--overwrite")
        command.run([self.name(), f"--output={folder}", *options, "--", *positional], feedback)

        found = {}
        for file, names in self.RESULTS.items():
            for name in names if (folder / file).exists() else ():
                source = f"{folder / file}|layername={name}"
                if core.QgsVectorLayer(source, name, "ogr").isValid():  # styled by the file itself
                    details = core.QgsProcessingContext.LayerDetails(name, context.project(), name)
                    details.forceName = True
                    context.addLayerToLoadOnCompletion(source, details)
                    found[name] = source
        return {"OUTPUT": str(folder), "BUILDINGS": next(iter(found.values()), None)}

    def _as_text(
        self,
        parameter: core.QgsProcessingParameterDefinition,
        values: Values,
        context: core.QgsProcessingContext,
        feedback: core.QgsProcessingFeedback,
    ) -> str:
        name = parameter.name()
        if parameter.type() == "raster":
            layer = self.parameterAsRasterLayer(values, name, context)
            if layer is None:
                raise core.QgsProcessingException(self.invalidRasterError(values, name))
            return layer.source() if layer.providerType() == "gdal" else services.address(layer)
        if parameter.type() == "source":  # QGIS saves a selection or a scratch layer as a file
            path, layer = self.parameterAsCompatibleSourceLayerPathAndLayerName(
                values, name, context, ["gpkg", "shp", "geojson", "fgb"], "gpkg", feedback
            )
            return f"{path}|layername={layer}" if layer else path
        if parameter.type() == "vector":
            return self.parameterAsVectorLayer(values, name, context).source()
        if parameter.type() == "crs":
            crs = self.parameterAsCrs(values, name, context)
            return crs.authid() if crs.authid().startswith("EPSG") else crs.toWkt()
        return self.parameterAsString(values, name, context)


class Detect(Algorithm):
    """Finds new and demolished buildings.

    Choose an after image. Compare it with a before image, a footprint layer, or both.
    """

    TITLE = "Detect building changes"
    RESULTS: ClassVar = {"buildings.gpkg": ["buildings", "parcels", "assessed"]}

    def inputs(self) -> list[core.QgsProcessingParameterDefinition]:
        return [
            core.QgsProcessingParameterRasterLayer("BEFORE", "Before image", optional=True),
            core.QgsProcessingParameterRasterLayer("AFTER", "After image"),
            polygons("FOOTPRINTS", "Footprint layer"),
            field("FOOTPRINT_FIELD", "Footprint ID field", "FOOTPRINTS"),
            polygons("PARCELS", "Parcels"),
            field("PARCEL_FIELD", "Parcel ID field", "PARCELS"),
            text("DATES", "Before and after dates (for example, 2019 2024-06)"),
            *rules(),
        ]

    def arguments(self, given: dict[str, str]) -> tuple[list[str], list[str]]:
        if not (before := given.pop("BEFORE", None) or given.pop("FOOTPRINTS", None)):
            raise core.QgsProcessingException("Choose a before image or a footprint layer.")
        if len(dates := given.pop("DATES", "").split()) not in (0, 2):
            raise core.QgsProcessingException("Enter two dates, separated by a space.")
        return ["--events", *(["--dates", *dates] if dates else [])], [before, given.pop("AFTER")]


class Footprints(Algorithm):
    """Extracts building footprints from one image."""

    TITLE = "Find building footprints"
    RESULTS: ClassVar = {"footprints.gpkg": ["footprints"]}

    def inputs(self) -> list[core.QgsProcessingParameterDefinition]:
        image = core.QgsProcessingParameterRasterLayer("IMAGE", "Image")
        return [image, text("DATE", "Image date (for example, 2024 or 2024-06-15)"), *rules()]

    def arguments(self, given: dict[str, str]) -> tuple[list[str], list[str]]:
        return ["--events"], [given.pop("IMAGE")]


class Export(Algorithm):
    """Exports a run's layers, tables and report, with your review decisions and edits applied.

    Save your edits to the buildings layer before you export.
    """

    TITLE = "Export a reviewed run"
    RESULTS: ClassVar = {
        "buildings.gpkg": ["buildings", "parcels"],
        "footprints.gpkg": ["footprints"],
    }

    def inputs(self) -> list[core.QgsProcessingParameterDefinition]:
        return [
            core.QgsProcessingParameterVectorLayer("RUN", "Buildings layer of the run", POLYGONS),
            core.QgsProcessingParameterBoolean("ACCEPTED", "Accepted buildings only", False),
            polygons("PARCELS", "Parcels (by default, those of the run)"),
            field("PARCEL_FIELD", "Parcel ID field", "PARCELS"),
            core.QgsProcessingParameterCrs("CRS", "Output CRS", optional=True),
        ]

    def arguments(self, given: dict[str, str]) -> tuple[list[str], list[str]]:
        accepted = given.pop("ACCEPTED", "").lower() == "true"
        folder = Path(given.pop("RUN").partition("|")[0]).parent
        return ["--status=accepted"] if accepted else [], [str(folder)]
