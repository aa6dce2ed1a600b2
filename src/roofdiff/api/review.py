"""`review`: serving a run on loopback."""

import getpass
import socket
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from roofdiff._support.types import StrPath
from roofdiff._support.workspace import held
from roofdiff.api.export import export
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.imagery.access import gdal_settings
from roofdiff.kinds import Status
from roofdiff.runs.folder import SavedRun

HOST = "127.0.0.1"
PORT = 8765


def review(
    run: StrPath,
    *,
    port: int | None = None,
    browser: bool = True,
    reviewer: str | None = None,
    before: StrPath | None = None,
    after: StrPath | None = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the review page to this computer, until Ctrl-C.

    Args:
        run: A folder that `detect` wrote.
        port: The port on 127.0.0.1. By default 8765, or any free one.
        browser: Whether to open the page in a browser.
        reviewer: The name that decisions are recorded under. By default, the account's.
        before: Where the earlier imagery is now, if it has moved.
        after: Where the later imagery is now, if it has moved.
        on_ready: Called with the page's address once it is served.
    """
    import uvicorn  # slow to import, and no other command needs it

    from roofdiff.reviewing.routes import application
    from roofdiff.reviewing.session import Session

    require_range("port", port, 0, 65535)
    saved = SavedRun.open(run)

    def deliver(folder: Path, statuses: Sequence[Status]) -> list[str]:
        return export(
            run, folder, status=statuses, before=before, after=after, overwrite=True
        ).notes

    # Lock the folder, so that `detect` cannot replace the layer that stores the decisions.
    with held(saved.folder), gdal_settings(), _listening(port) as listener:
        comparison = saved.comparison(before, after)
        saved.upgrade()
        session = Session(saved, comparison, reviewer or _account(), deliver)
        app = application(session)
        on_ready(address := f"http://{HOST}:{listener.getsockname()[1]}/")
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(app, log_level="warning", proxy_headers=False, ws="none")
        with suppress(KeyboardInterrupt), closing(session.ranking):
            uvicorn.Server(config).run([listener])


def _account() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""


def _listening(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        cause = f"{port} cannot be used ({error.strerror})"
        raise RoofdiffError("`port`", cause, "Give another, or omit it.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
