"""Many files, and files over HTTP."""

import gzip
import json
import os
import re
import sys
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import town
from support import Run, classes, command, dates, ground, save, save_layer, save_tiles

from roofdiff import RoofdiffError


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
def test_a_mosaic_needs_few_open_files(toy, tmp_path):
    import resource

    tiles = [save_tiles(tmp_path / str(index), image, 20) for index, image in enumerate(dates())]
    result = command(
        *("detect", *tiles, "-o", tmp_path / "out", "--model", toy, "--threads", 2),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    assert result.returncode == 0, result.stderr
    assert np.array_equal(Run(tmp_path / "out").raster(), classes())


class Ranges(BaseHTTPRequestHandler):
    """Serves files by range, and hangs up halfway through the replies that it is told to."""

    @property
    def file(self):
        return self.server.folder / Path(urlsplit(self.path).path).name

    def do_HEAD(self):
        if not self.file.is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", self.file.stat().st_size)
        self.end_headers()

    def do_GET(self):
        if not self.file.is_file():
            return self.send_error(404)
        content = self.file.read_bytes()
        if "stalls" in self.path:
            return time.sleep(30)
        if "whole" in self.path or "Range" not in self.headers:
            self.do_HEAD()
            return self.wfile.write(content)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        body = content[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(content)}")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if first and self.server.drops.value:
            self.server.drops.value -= 1
            body = body[: len(body) // 2]
        self.server.sent.value += len(body)
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    """In its own process, as GDAL may hold Python's lock while it waits."""
    after = ground((2048, 2048))
    after[:256, :320] = dates()[1]
    context = get_context("fork")
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as http:
        http.folder = tmp_path
        http.size = save(tmp_path / "a.tif", after, driver="COG", compress="deflate").stat().st_size
        http.drops, http.sent = context.Value("i", 0), context.Value("i", 0)
        http.url = f"http://127.0.0.1:{http.server_port}/{tmp_path.name}/a.tif"
        process = context.Process(target=http.serve_forever, daemon=True)
        process.start()
        yield http
        process.kill()


def test_a_cog_is_read_by_range_and_its_token_is_not_stored(detect, pair, server):
    run = detect(pair[0], f"{server.url}?token=secret")
    assert np.array_equal(run.raster(), classes())
    assert server.sent.value < server.size / 2
    assert not any(b"secret" in content for content in run.contents().values())


@pytest.mark.parametrize("name", ["b.gpkg", "b.geojson", "b.fgb", "b.shp.zip", "b.geojson.gz"])
def test_a_layer_is_read_by_url_and_its_token_is_not_shown(detect, later, server, recwarn, name):
    path = save_layer(server.folder / name.removesuffix(".gz"), town.footprints(), town.fields())
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
    run = detect(server.url.replace("a.tif", f"{name}?token=secret"), later)
    assert town.changes(run) == town.EXPECTED
    assert not any("secret" in str(warning.message) for warning in recwarn)
    assert not any(b"secret" in content for content in run.contents().values())


@pytest.mark.parametrize("form", ["url", "zip", "gzip"])
def test_a_layer_that_a_server_cut_off_is_an_error(detect, later, server, tmp_path, form):
    path = save_layer(tmp_path / "query", town.footprints(), driver="GeoJSON")
    text = json.dumps(json.loads(path.read_text()) | {"exceededTransferLimit": True})
    path.write_text(text)
    with zipfile.ZipFile(tmp_path / "zip.zip", "w") as archive:
        archive.writestr("layer.geojson", text)
    (tmp_path / "gzip.gz").write_bytes(gzip.compress(text.encode()))
    url = server.url.replace("a.tif", "query?f=geojson&token=secret")
    with pytest.raises(RoofdiffError, match="the server cut it off") as refusal:
        detect(url if form == "url" else next(tmp_path.glob(f"{form}.*")), later)
    assert "secret" not in repr(refusal.value)


def test_a_dropped_connection_is_retried(detect, pair, server):
    server.drops.value = 2
    assert np.array_equal(detect(pair[0], server.url).raster(), classes())
    assert server.drops.value == 0


def test_a_connection_that_keeps_dropping_is_an_error(detect, pair, server):
    server.drops.value = 1000
    with pytest.raises(RoofdiffError, match="cannot be fetched") as refusal:
        detect(pair[0], f"{server.url}?token=secret")
    assert "secret" not in str(refusal.value)


def test_a_wrong_address_is_an_error(detect, pair, server):
    with pytest.raises(RoofdiffError, match="404"):
        detect(pair[0], server.url.replace("a.tif", "b.tif"))


def test_a_server_that_stalls_is_given_up_on(detect, pair, server, monkeypatch):
    monkeypatch.setattr("roofdiff.imagery.access.TIMEOUT_SECONDS", 1)
    with pytest.raises(RoofdiffError, match="stopped answering"):
        detect(pair[0], server.url.replace("a.tif", "stalls/a.tif"))


def test_a_server_without_ranges_is_named(detect, pair, server):
    with pytest.raises(RoofdiffError, match=r"range requests.*Download the file"):
        detect(pair[0], server.url.replace("a.tif", "whole/a.tif"))


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_cloud_storage_is_read_through_gdal(toy, pair, server, tmp_path, scheme):
    """Unsigned, and from this test's own server."""
    host = f"127.0.0.1:{server.server_port}"
    settings = {"AWS_S3_ENDPOINT": host, "AWS_HTTPS": "NO", "AWS_VIRTUAL_HOSTING": "FALSE"}
    settings |= {"AWS_NO_SIGN_REQUEST": "YES", "AWS_EC2_METADATA_DISABLED": "true"}
    settings |= {"CPL_GS_ENDPOINT": f"http://{host}/", "GS_NO_SIGN_REQUEST": "YES"}
    arguments = pair[0], f"{scheme}://bucket/a.tif", "-o", tmp_path / "out", "--model", toy
    result = command("detect", *arguments, env=os.environ | settings)
    assert result.returncode == 0, result.stderr
    assert np.array_equal(Run(tmp_path / "out").raster(), classes())
