"""Exporting from the page, and the command that does the same."""

import os
import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from roofdiff._support.types import StrPath
from roofdiff.errors import public
from roofdiff.kinds import Status


class ExportOptions(BaseModel):
    status: Annotated[list[Status], Field(min_length=1)]
    unpermitted: bool = False


@dataclass(frozen=True)
class Exporter:
    export: Callable[..., Any]  # `roofdiff.export`, which lies in a higher layer
    run: Path
    moved: Mapping[str, StrPath | None]  # the options that say where the imagery is now

    @property
    def folder(self) -> Path:
        return self.run.resolve() / "export"

    @property
    def command(self) -> str:
        words = ["roofdiff", "export", str(self.run.resolve()), "-o", str(self.folder)]
        for name, source in self.moved.items():
            words += [f"--{name}", public(str(source))] if source else []
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return join([*words, "--overwrite"])

    def write(self, wanted: ExportOptions) -> list[str]:
        """Export into `folder`, and return all notes and warnings."""
        options = {**wanted.model_dump(exclude_defaults=True), **self.moved}
        return list(self.export(self.run, self.folder, overwrite=True, **options).notes)
