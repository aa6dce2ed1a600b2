"""Middleware that rejects cross-origin and non-loopback requests, as the server has no login."""

import re
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass
class Guard:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self.app
        if scope["type"] == "http" and not _is_ours(Headers(scope=scope)):
            app = PlainTextResponse("Only the review page on this computer may ask.", 403)
        await app(scope, receive, send_guarded)


def _is_ours(headers: Headers) -> bool:
    host = headers.get("host", "")
    return bool(LOOPBACK.fullmatch(host)) and headers.get("origin") in (None, f"http://{host}")
