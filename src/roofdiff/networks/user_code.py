"""Importing a user's `FILE.py:NAME` or `module:NAME`.

A file's folder becomes a package under this module, so that the file cannot be confused with a
library or with another file of its name. Other processes can still import it to unpickle a network.
"""

import hashlib
import os
import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module, invalidate_caches
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from roofdiff.errors import RoofdiffError

_sources: dict[Path, bytes] = {}  # each user's file, as it was when last imported


def imported(name: str, fix: str) -> Callable[..., Any]:
    """Import and return "FILE.py:NAME" or "module:NAME". Appends a file's folder to `sys.path`."""
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            module = _import_file(Path(place).expanduser().absolute())
        else:
            module = import_module(place)
        found: Callable[..., Any] = attrgetter(attribute)(module)
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError, OSError) as error:
        raise RoofdiffError(name, f"cannot be imported ({error})", fix) from error
    return found


def _import_file(file: Path) -> ModuleType:
    """Import a file, again if it was edited since, and return its module."""
    source, folder = file.read_bytes(), str(file.parent)
    name = f"{_package(folder)}.{file.stem}"
    if _sources.get(file) != source:
        if folder not in sys.path:
            sys.path.append(folder)  # last, so that no file in it shadows a library
        sys.modules.pop(name, None)
        invalidate_caches()
        import_module(name)
        _refuse_shared_names(file)
        _sources[file] = source
    return import_module(name)


def _refuse_shared_names(file: Path) -> None:
    """Stop if `import NAME` in this file would return a module from another network's folder."""
    others = {other.parent for other in _sources} - {file.parent}
    for neighbour in pkgutil.iter_modules([str(file.parent)]):
        origin = Path(getattr(sys.modules.get(neighbour.name), "__file__", None) or "")
        if origin.parent in others or origin.parent in {f / neighbour.name for f in others}:
            cause = f"its folder has a module {neighbour.name}, but {origin} already uses that name"
            fix = f"In both networks, import it as: from . import {neighbour.name}"
            raise RoofdiffError(file, cause, fix)


def _package(folder: str) -> str:
    """Register a package that holds the folder's files, and return its name."""
    name = f"{__name__}.folder_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
    sys.modules.setdefault(name, ModuleType(name)).__path__ = [folder]
    return name


# A spawned process inherits `sys.path`, and imports this module before any package under it.
for _folder in sys.path:
    _package(_folder)
