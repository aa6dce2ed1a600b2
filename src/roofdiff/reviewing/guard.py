"""Middleware that rejects requests without the token, from other sites or for other hosts."""

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass
class Guard:
    app: ASGIApp
    token: str  # the first segment of every path. A cookie would reach other ports too

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self.app
        if scope["type"] == "http" and not self._is_ours(scope):
            app = PlainTextResponse("Open the whole address that `roofdiff review` printed.", 403)
        await app(scope, receive, send_guarded)

    def _is_ours(self, scope: Scope) -> bool:
        headers, given = Headers(scope=scope), scope["path"][1:].partition("/")[0]
        host = headers.get("host", "")
        return (
            secrets.compare_digest(given.encode(), self.token.encode())
            and bool(LOOPBACK.fullmatch(host))
            and headers.get("origin") in (None, f"http://{host}")
        )
