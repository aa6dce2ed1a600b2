import os

import pytest
import rasterio.shutil

from roofdiff import RoofdiffError


def test_a_cog_that_was_silently_cut_short_is_not_published(detect, pair, tmp_path, monkeypatch):
    copy = rasterio.shutil.copy

    def copy_to_a_full_disk(source, path, **options):
        copy(source, path, **options)
        os.truncate(path, path.stat().st_size - 100)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_to_a_full_disk)
    with pytest.raises(RoofdiffError, match="No space left"):
        detect(*pair, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".unfinished"]
