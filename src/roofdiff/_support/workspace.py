"""An output folder that one run holds at a time, and that only ever gains whole files."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError

SIDECARS = (".aux.xml", ".ovr", "-wal", "-shm", "-journal")  # stale ones mislead a GIS
PUBLISHING = "publishing"


@dataclass(frozen=True)
class Results:
    """The names that a command may write into its output folder."""

    files: tuple[str, ...]
    record: str  # written last, so it marks a finished run; if JSON, it may list the run's files

    @property
    def names(self) -> tuple[str, ...]:
        return *self.files, self.record


@dataclass(frozen=True)
class Workspace:
    folder: Path
    results: Results

    @property
    def scratch(self) -> Path:
        """Holds what an interrupted run needs to continue."""
        return self.folder / ".unfinished"

    @property
    def staging(self) -> Path:
        """Where results are written until all of them are whole."""
        return self.scratch / "staging"

    @property
    def staged(self) -> list[str]:
        return [name for name in self.results.names if (self.staging / name).exists()]

    def earlier(self) -> list[str]:
        """The results of the last run here. Any other file is the user's, whatever its name."""
        for record in (self.scratch / PUBLISHING, self.folder / self.results.record):
            if record.exists():
                with suppress(ValueError, KeyError, TypeError):  # not every record lists its files
                    listed = json.loads(record.read_bytes())["files"]
                    return [name for name in self.results.names if name in listed]
                return list(self.results.names)
        return []

    def check_free(self, overwrite: bool) -> None:
        if not self.earlier():
            self._refuse_to_replace(self.results.names)
        elif not overwrite and not (self.scratch / PUBLISHING).exists():
            fix = "Give another folder, or `overwrite=True` to replace them."
            raise RoofdiffError(self.folder, f"already holds results ({self.results.record})", fix)

    def _refuse_to_replace(self, names: Iterable[str]) -> None:
        if present := [name for name in names if (self.folder / name).exists()]:
            cause = f"holds {', '.join(present)}, which no finished run here wrote"
            raise RoofdiffError(self.folder, cause, "Move that away, or give another folder.")

    def publish(self) -> None:
        """Move the staged results into place, and forget the scratch."""
        earlier, staged = self.earlier(), self.staged
        self._refuse_to_replace(name for name in staged if name not in earlier)
        ours = [name for name in self.results.names if name in earlier + staged]
        for path in filter(Path.is_file, self.staging.iterdir()):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        (self.scratch / PUBLISHING).write_text(json.dumps({"files": ours}), "utf-8")
        (self.folder / self.results.record).unlink(missing_ok=True)
        for name in ours:
            for sidecar in SIDECARS:
                (self.folder / (name + sidecar)).unlink(missing_ok=True)
            if (self.folder / name).is_dir():
                shutil.rmtree(self.folder / name)
            if name in staged:
                (self.staging / name).replace(self.folder / name)
            else:
                (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.scratch)


@contextmanager
def claim(folder: StrPath, results: Results, overwrite: bool) -> Iterator[Workspace]:
    """Hold an output folder, with an empty place to stage results in."""
    space = Workspace(Path(folder).expanduser(), results)
    try:
        with ExitStack() as tidy:
            if not space.folder.exists():
                tidy.callback(_remove_if_possible, space.folder.rmdir)
            space.folder.mkdir(parents=True, exist_ok=True)
            tidy.enter_context(held(space.folder))
            space.check_free(overwrite)
            tidy.callback(_remove_if_possible, space.scratch.rmdir)
            tidy.callback(shutil.rmtree, space.staging, ignore_errors=True)
            shutil.rmtree(space.staging, ignore_errors=True)
            space.staging.mkdir(parents=True)
            yield space
    except OSError as error:
        raise cannot_write(space.folder, error.strerror or error) from error


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Lock a folder against other runs and reviews."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        cause = "another run, or a review, is writing to this folder"
        raise RoofdiffError(folder, cause, "Let it end, or give another folder.") from error
    except OSError as error:
        raise cannot_write(folder, error.strerror) from error
    try:
        yield
    finally:
        _remove_if_possible((folder / ".lock").unlink)
        lock.release()


def cannot_write(folder: Path, detail: object) -> RoofdiffError:
    fix = "Give a writable folder with free space; the same command then continues."
    return RoofdiffError(folder, f"cannot be written ({detail})", fix)


def _remove_if_possible(remove: Callable[[], None]) -> None:
    """Ignores failure, such as that of removing a folder that is not empty."""
    with suppress(OSError):
        remove()
