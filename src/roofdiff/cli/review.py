from typing import Annotated

from typer import Option

import roofdiff
from roofdiff.cli import options


def review(
    run: options.RunFolder,
    port: Annotated[int | None, Option(metavar="N", show_default="the last, or 8765")] = None,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="Who decides.", show_default="your account")
    ] = None,
    before: options.Moved = None,
    after: options.Moved = None,
) -> None:
    """Check the detections in a page that only you can open."""

    def announce(address: str) -> None:
        print(f"Review at {address}\nEach decision is saved at once. Ctrl-C stops.", flush=True)

    roofdiff.review(
        run,
        port=port,
        browser=browser,
        reviewer=reviewer,
        before=before,
        after=after,
        on_ready=announce,
    )
