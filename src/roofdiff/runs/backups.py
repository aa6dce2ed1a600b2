"""Backing up an edited GeoPackage before a run or an export replaces it."""

import hashlib
import itertools
import json
import os
import shutil
import time
from pathlib import Path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_changed(layers: Path, record: Path, key: str = "layers_sha256") -> bool:
    """Return whether the file exists and its SHA-256 is missing from, or differs in, the record."""
    if not layers.exists():
        return False
    return not record.exists() or json.loads(record.read_bytes()).get(key) != digest(layers)


def back_up(layers: Path) -> Path:
    stem = f"reviewed-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
    copy = next(path for path in map(layers.with_stem, names) if not path.exists())
    shutil.copyfile(layers, copy)
    with copy.open("rb+") as file:
        os.fsync(file.fileno())
    return copy
