"""An output folder that one run locks at a time, and that only receives complete files."""

import errno
import json
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock, Timeout

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError

SIDECARS = (".aux.xml", ".ovr", "-wal", "-shm", "-journal")  # stale ones mislead a GIS
SCRATCH = ".unfinished"
PUBLISHING = "publishing"  # lists the files that are being replaced
SETTING_ASIDE, REPLACED = "setting-aside", "replaced"  # hold old results during/after the move
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS
RECORD_FILES = "run.json", "export.json", "footprints.json"  # of commands that write images


@dataclass(frozen=True)
class Results:
    """The file names that a command may write into its output folder."""

    files: tuple[str, ...]
    record: str  # written last, so it marks a finished run
    mark: str  # text that distinguishes our record from another program's file of that name
    lists_files: bool = False  # whether the record is JSON that lists the files its run wrote

    @property
    def names(self) -> tuple[str, ...]:
        return *self.files, self.record


@dataclass(frozen=True)
class Workspace:
    folder: Path
    results: Results

    @property
    def scratch(self) -> Path:
        """The folder that holds what an interrupted run needs to resume."""
        return self.folder / SCRATCH

    @property
    def staging(self) -> Path:
        """The folder where results are written until all of them are complete."""
        return self.scratch / "staging"

    @property
    def staged(self) -> list[str]:
        return [name for name in self.results.names if (self.staging / name).exists()]

    def earlier(self) -> list[str]:
        """Return the file names of the last run here. Any other file belongs to the user."""
        names = self.results.names
        record = self.folder / self.results.record
        if not record.is_file() or self.results.mark.encode() not in record.read_bytes():
            return []
        listed = set(_listed(record) if self.results.lists_files else names)
        return [name for name in names if name in listed]

    def check_free(self, overwrite: bool) -> None:
        if not self.earlier():
            self._refuse_to_replace(self.results.names)
        elif not overwrite:
            fix = "Choose another folder, or pass `overwrite=True` to replace them."
            raise RoofdiffError(self.folder, f"already holds results ({self.results.record})", fix)

    def _refuse_to_replace(self, names: Iterable[str]) -> None:
        if present := [name for name in names if (self.folder / name).exists()]:
            cause = f"holds {', '.join(present)}, which no finished run in this folder wrote"
            raise RoofdiffError(
                self.folder, cause, "Move those files away, or choose another folder."
            )

    def publish(self, record: Mapping[str, object] | None = None) -> None:
        """Write any `record` as JSON, move the staged results into place, and delete scratch."""
        if record is not None:
            text = json.dumps(record, indent=2) + "\n"
            (self.staging / self.results.record).write_text(text, "utf-8")
        earlier, staged = self.earlier(), self.staged
        # Sidecars of earlier results are replaceable too: a GIS generates them.
        replaceable = {name + ending for name in earlier for ending in ("", *SIDECARS)}
        self._refuse_to_replace(name for name in staged if name not in replaceable)
        ours = list(filter({*earlier, *staged}.__contains__, self.results.names))
        for path in filter(Path.is_file, self.staging.iterdir()):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        self.refuse_if_open()
        (self.scratch / PUBLISHING).write_text(json.dumps({"files": ours}), "utf-8")
        # Move the record first, so that a half-replaced run never looks complete.
        self._set_aside(reversed(ours))
        self.recover()
        shutil.rmtree(self.scratch)

    def recover(self) -> bool:
        """Finish publishing if the earlier results were all set aside; otherwise restore them.

        Returns whether publishing was in progress, as it may be after the process was killed.
        """
        if not (self.scratch / PUBLISHING).exists():
            return False
        source = (
            self.staging if (self.scratch / REPLACED).exists() else self.scratch / SETTING_ASIDE
        )
        for name in (name + ending for name in self.results.names for ending in (*SIDECARS, "")):
            if (source / name).exists():
                (source / name).replace(self.folder / name)
        (self.scratch / PUBLISHING).unlink()
        return True

    def refuse_if_open(self) -> None:
        """Raise an error if a result GeoPackage is open: a GIS would save to the replaced file."""
        for path in (self.folder / name for name in self.earlier() if name.endswith(".gpkg")):
            if not (journal := path.with_name(f"{path.name}-wal")).exists():
                continue
            # Open and close it: that removes a journal which a crashed GIS left behind.
            with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=1)) as database:
                database.execute("PRAGMA schema_version")
            if journal.exists():
                raise _in_use(path)

    def _set_aside(self, names: Iterable[str]) -> None:
        """Move earlier results away. On Windows, that fails for a file that is open."""
        aside, replaced = self.scratch / SETTING_ASIDE, self.scratch / REPLACED
        aside.mkdir(exist_ok=True)
        paths = (self.folder / (name + ending) for name in names for ending in ("", *SIDECARS))
        for path in filter(Path.exists, paths):
            try:
                path.replace(aside / path.name)
            except PermissionError as error:
                raise _in_use(path) from error
        aside.replace(replaced)


@contextmanager
def claim(folder: StrPath, results: Results, overwrite: bool) -> Iterator[Workspace]:
    """Lock an output folder, and yield its workspace with an empty staging folder."""
    space = Workspace(Path(folder).expanduser(), results)
    try:
        with ExitStack() as tidy:
            if not space.folder.exists():
                tidy.callback(_remove_if_possible, space.folder.rmdir)
            space.folder.mkdir(parents=True, exist_ok=True)
            tidy.enter_context(held(space.folder))
            space.check_free(space.recover() or overwrite)
            space.refuse_if_open()
            tidy.callback(_remove_if_possible, space.scratch.rmdir)
            tidy.callback(shutil.rmtree, space.staging, ignore_errors=True)
            tidy.callback(_remove_if_possible, (space.scratch / SETTING_ASIDE).rmdir)
            tidy.callback(space.recover)
            for stale in (space.staging, space.scratch / REPLACED):
                shutil.rmtree(stale, ignore_errors=True)
            space.staging.mkdir(parents=True)
            try:
                yield space
            except Exception:
                _require_room(space.staging)  # libraries report a full disk as all sorts of faults
                raise
    except OSError as error:
        place, folder = Path(error.filename or "").absolute(), space.folder.absolute()
        is_ours = place.is_relative_to(folder) or folder.is_relative_to(place)
        if is_ours if error.filename else error.errno in NO_ROOM:
            raise cannot_write(space.folder, error.strerror) from error
        raise  # another file's, or the caller's own


def _require_room(folder: Path) -> None:
    """Raise the system's own error if a few megabytes cannot be written into a folder."""
    with suppress(FileNotFoundError), TemporaryFile(dir=folder) as probe:
        probe.write(bytes(2**22))


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Lock a folder against other runs and reviews."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        cause = "another run, or a review, is writing to this folder"
        raise RoofdiffError(
            folder, cause, "Wait for it to end, or choose another folder."
        ) from error
    except OSError as error:
        raise cannot_write(folder, error.strerror) from error
    try:
        yield
    finally:
        _remove_if_possible((folder / ".lock").unlink)
        lock.release()


def without_results(paths: list[Path]) -> list[Path]:
    """Return the paths, except those that a roofdiff run or export wrote."""
    records = (*RECORD_FILES, f"{SCRATCH}/{PUBLISHING}")
    folders = {path.parent for path in paths}
    written = {folder / name for folder in folders for r in records for name in _listed(folder / r)}
    return [path for path in paths if path not in written and SCRATCH not in path.parts]


def _listed(record: Path) -> list[str]:
    try:
        return [str(name) for name in json.loads(record.read_bytes())["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _in_use(path: Path) -> RoofdiffError:
    fix = "Close it in that program, then repeat the command to resume."
    return RoofdiffError(path, "is open in another program, such as a GIS", fix)


def cannot_write(folder: Path, detail: object) -> RoofdiffError:
    fix = "Check the folder's permissions and free space, then repeat the command to resume."
    return RoofdiffError(folder, f"cannot be written ({detail})", fix)


def _remove_if_possible(remove: Callable[[], None]) -> None:
    """Call `remove` and ignore any OSError, such as that for a folder that is not empty."""
    with suppress(OSError):
        remove()
