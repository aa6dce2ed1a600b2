"""Type aliases that every layer uses."""

import os

StrPath = str | os.PathLike[str]
