"""The page's address, whose secret token keeps other accounts on the computer out."""

import hashlib
import re
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from roofdiff.errors import RoofdiffError

HOST = "127.0.0.1"
PORT = 8765


@dataclass(frozen=True)
class Address:
    port: int
    token: str

    def __str__(self) -> str:
        return f"http://{HOST}:{self.port}/{self.token}/"


class Bookmark:
    """A private HTML file that redirects to the address of a run's last review.

    It lets a restarted server answer a page that is still open. The browser is given this file and
    not the address, because other accounts can read a command line.
    """

    def __init__(self, run: Path) -> None:
        name = hashlib.sha256(bytes(run.resolve())).hexdigest()[:32]
        self.path = platformdirs.user_state_path("roofdiff", appauthor=False) / f"{name}.html"

    def read(self) -> Address | None:
        with suppress(OSError):
            if found := re.search(rf"{HOST}:(\d+)/(\w+)/", self.path.read_text("latin-1")):
                return Address(int(found[1]), found[2])
        return None

    def write(self, address: Address) -> bool:
        """Return whether the file could be written, which needs a writable home folder."""
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            self.path.write_text(f'<meta http-equiv="refresh" content="0; url={address}">', "ascii")
            return True
        return False


def listen(port: int | None, last: Address | None) -> tuple[socket.socket, Address]:
    """Listen on `port`, or else on the first that is free of the last, the default and any."""
    for wanted in (last.port if last else PORT, PORT, 0) if port is None else (port,):
        try:
            listener = socket.create_server((HOST, wanted))
        except OSError as error:
            cause = f"{wanted} cannot be used ({error.strerror})"
            continue
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound = listener.getsockname()[1]
        if last and last.port == bound:
            return listener, last
        # Whoever took the last port may have been sent its token by a page that is still open.
        return listener, Address(bound, secrets.token_hex(16))
    raise RoofdiffError("`port`", cause, "Choose another port, or omit the option.")
