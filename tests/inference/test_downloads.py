import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
from support import classes

import roofdiff
from roofdiff import RoofdiffError
from roofdiff.inference import downloads
from roofdiff.inference.model import Model, locate_model


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", self.server.length or len(self.server.content))
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.content, http.status, http.length, http.asked = toy.read_bytes(), 200, None, []
        http.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


def test_a_model_is_downloaded_once_and_its_token_is_not_stored(server, detect, pair, layer, later):
    address = f"{server.url}/a.onnx?token=secret"
    runs = [detect(*pair, model=address), detect(pair[1], later, footprints=layer, model=address)]
    assert np.array_equal(runs[0].raster(), classes())
    assert server.asked == ["/a.onnx?token=secret"]
    for run in runs:
        assert run.record["model"]["name"] == f"{server.url}/a.onnx"
        assert not any(b"secret" in content for content in run.contents().values())


def test_the_weights_lie_beside_the_model(server):
    for address in ("/v1/", "/v2/best.onnx?id=1"):
        for name in ("model.onnx", "model.safetensors"):
            locate_model(server.url + address, name)
    assert server.asked == [
        *("/v1/model.onnx", "/v1/model.safetensors"),
        *("/v2/best.onnx?id=1", "/v2/best.safetensors?id=1"),
    ]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "404"),
        ({"content": b"<html>Sign in</html>"}, "such as a web page"),
        ({"length": 10**7}, "closed before the download finished"),
        ({"length": 2**31}, "larger than"),
    ],
)
def test_a_failed_download_is_named_and_not_cached(server, monkeypatch, fault, cause):
    address = f"{server.url}/a.onnx?token=secret"
    with monkeypatch.context() as patch, pytest.raises(RoofdiffError, match=cause) as refusal:
        for name, value in fault.items():
            patch.setattr(server, name, value)
        Model.load(address)
    assert "secret" not in str(refusal.value)
    assert Model.load(address).graph == server.content


@pytest.mark.parametrize(
    "start", ["http://models.invalid", "ftp://localhost", "https://me:secret@h"]
)
def test_an_unsafe_address_is_refused_without_a_request(start, monkeypatch):
    monkeypatch.delattr(downloads.urllib.request, "urlopen")
    with pytest.raises(RoofdiffError, match=r"over https|password") as refusal:
        Model.load(f"{start}/a.onnx")
    assert "secret" not in str(refusal.value)


def test_the_hub_is_asked_for_the_model_file_alone(toy, monkeypatch):
    asked = []

    def download(repository, name, revision):
        asked.append((repository, name, revision))
        return toy

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert roofdiff.models("hf://lab/net@v1")["models"][0]["sha256"] == Model.load(toy).sha256
    assert asked == [("lab/net", "model.onnx", "v1")]
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(RoofdiffError, match="pip install huggingface_hub"):
        Model.load("hf://lab/net")
