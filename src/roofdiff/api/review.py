"""`review`: serving a run on loopback."""

import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from functools import partial

from roofdiff._support.types import StrPath
from roofdiff._support.workspace import held
from roofdiff.api.export import export
from roofdiff.errors import require_range
from roofdiff.imagery.access import gdal_settings
from roofdiff.runs.folder import SavedRun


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
    """Serve the review page on this computer until Ctrl-C is pressed.

    The page's address contains a secret token. Each decision is saved immediately in the run's
    buildings.gpkg.

    Args:
        run: A folder that `detect` wrote.
        port: The port on 127.0.0.1. By default that of the run's last review, or 8765, or any
            free one.
        browser: Whether to open the page in a browser.
        reviewer: The name that decisions are recorded under. By default, your user name.
        before: The new location of the before image, if it has moved.
        after: The new location of the after image, if it has moved.
        on_ready: Called with the page's address once it is served.

    Returns:
        None, after the server has stopped.

    Raises:
        RoofdiffError: If `run` is not a finished run or is in use, its imagery cannot be read, or
            `port` is unavailable.

    Examples:
        >>> roofdiff.review("changes/", browser=False)
    """
    # The server is slow to import, and no other command needs it.
    from roofdiff.reviewing.address import Bookmark, listen
    from roofdiff.reviewing.exporting import Exporter
    from roofdiff.reviewing.server import application, serving
    from roofdiff.reviewing.session import Session

    require_range("port", port, 0, 65535)
    saved = SavedRun.open(run)
    bookmark = Bookmark(saved.folder)
    # Lock the folder, so that `detect` cannot replace the layer that stores the decisions.
    with held(saved.folder), gdal_settings():
        comparison = saved.comparison(before, after)
        saved.upgrade()
        exporter = Exporter(export, saved.folder, {"before": before, "after": after})
        session = Session(saved, comparison, reviewer, exporter)
        listener, address = listen(port, bookmark.read())
        app, is_bookmarked = application(session, address.token), bookmark.write(address)
        with listener, closing(session.ranking), serving(app, listener):
            on_ready(str(address))
            if browser and is_bookmarked:
                opening = partial(webbrowser.open, bookmark.path.as_uri())
                threading.Thread(target=opening, daemon=True).start()
