from typing import Annotated

from typer import Option

import roofdiff
from roofdiff.cli import options


def review(
    run: options.RunFolder,
    port: Annotated[
        int | None,
        Option(
            metavar="N", help="The port to listen on.", show_default="the run's last port, or 8765"
        ),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
    reviewer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The name to record with each decision.",
            show_default="your user name",
        ),
    ] = None,
    before: options.MovedBefore = None,
    after: options.MovedAfter = None,
) -> None:
    """Accept, reject and edit the detections in your browser.

    The page is served on this computer only, at an address that contains a secret token. Each
    decision is saved immediately. Press Ctrl-C to stop the server.

    Examples:
        roofdiff review changes/
        roofdiff review changes/ --port 9000 --no-browser
    """

    def announce(address: str) -> None:
        print(f"Review at {address}\nDecisions are saved immediately. Ctrl-C stops.", flush=True)

    roofdiff.review(
        run,
        port=port,
        browser=browser,
        reviewer=reviewer,
        before=before,
        after=after,
        on_ready=announce,
    )
