"""Listing a dataset's images by their names, so that a corrupt one is reported and not skipped."""

from pathlib import Path

ENDINGS = {".tif", ".tiff", ".jp2", ".j2k", ".img", ".png", ".jpg", ".jpeg", ".bmp", ".webp"}


def images_in(folder: Path, pattern: str = "*") -> list[Path]:
    paths = (path for path in folder.glob(pattern) if not path.name.startswith("."))
    return sorted(path for path in paths if path.suffix.lower() in ENDINGS)
