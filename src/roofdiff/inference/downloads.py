"""Downloading a model's files from an address, into the user's cache."""

import hashlib
import os
import re
import urllib.request
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from roofdiff.errors import RoofdiffError

HUB = "hf://"
LOOPBACK = "localhost", "127.0.0.1", "::1"
MAX_BYTES = 2**31  # ONNX's own limit for one file
TIMEOUT_SECONDS = 30
MARK = b"format_version"  # in the description that a model and its weights both carry


def is_address(model: object) -> bool:
    return isinstance(model, str) and bool(re.match(r"\w{2,}://", model))


def fetched(address: str, name: str) -> Path:
    """Return the local copy of a model's file `name`, such as model.onnx; download it if needed."""
    try:
        if address.startswith(HUB):
            return _from_hub(address.removeprefix(HUB), name)
        url = _file_url(address, name)
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
        path = cache / "roofdiff" / "models" / hashlib.sha256(url.encode()).hexdigest()[:32] / name
        if not path.exists():
            _download(url, path)
    except (OSError, HTTPException, ValueError) as error:
        cause = f"{name} cannot be downloaded ({' '.join(str(error).split())})"
        fix = "Check the connection and the address. The https address of a folder must end in /."
        raise RoofdiffError(address, cause, fix) from None  # its text may hold a token
    return path


def _file_url(address: str, name: str) -> str:
    """Return the URL of `name`, given that of the model's folder or of its ONNX file."""
    parts = urlsplit(_checked(address))
    if parts.path.endswith("/"):
        return parts._replace(path=parts.path + name).geturl()
    if (suffix := PurePosixPath(name).suffix) == ".onnx":
        return address
    return parts._replace(path=parts.path.removesuffix(".onnx") + suffix).geturl()


def _checked(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in LOOPBACK):
        raise ValueError(f"a model must be downloaded over https, not over {parts.scheme}")
    if parts.username:
        raise ValueError("an address with a user name or password is not supported")
    return url


def _download(url: str, path: Path) -> None:
    """Save a URL at `path`. An incomplete file, or one that is no model, is never left there."""
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
        _checked(reply.url)  # after redirects
        stated, content = int(reply.headers.get("Content-Length", 0)), bytearray()
        while max(stated, len(content)) < MAX_BYTES and (chunk := reply.read(2**20)):
            content += chunk
    if max(stated, len(content)) >= MAX_BYTES:
        raise ValueError("it is larger than the limit of 2 GiB for a model")
    if len(content) < stated:
        raise ValueError("the connection closed before the download finished")
    if MARK not in content:
        raise ValueError(
            "the server sent something other than a roofdiff model, such as a web page"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        (partial := Path(folder, path.name)).write_bytes(content)
        partial.replace(path)


def _from_hub(place: str, name: str) -> Path:
    """Return a file of "OWNER/NAME" or "OWNER/NAME@REVISION", from the Hugging Face cache."""
    try:
        import huggingface_hub.constants
    except ModuleNotFoundError as error:
        cause = "needs the package huggingface_hub, which is not installed"
        raise RoofdiffError(HUB + place, cause, "Run: pip install huggingface_hub") from error
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    repository, _, revision = place.rstrip("/").partition("@")
    return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision or None))
