"""The roofdiff provider in the Processing toolbox, and its setting for the command's path."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider

from .algorithms import Detect, Export, Footprints
from .command import SETTING


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "roofdiff"

    def name(self) -> str:
        return "roofdiff"

    def load(self) -> bool:
        title = "Path of the roofdiff command"
        setting = Setting(self.name(), SETTING, title, "", valuetype=Setting.FILE)
        ProcessingConfig.addSetting(setting)
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in (Detect, Footprints, Export):
            self.addAlgorithm(algorithm())
