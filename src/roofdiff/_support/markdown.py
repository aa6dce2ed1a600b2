"""Writing users' text into Markdown."""

import re


def printable(value: object) -> str:
    """Return a value as one line of text, without characters that control a terminal."""
    return "".join(character if character.isprintable() else " " for character in str(value))


def escaped(value: object) -> str:
    """Return a value as one line of Markdown that has no formatting, link or HTML."""
    return re.sub(r"[\\`*\[\]<>|~&$#]|\b_|_\b", r"\\\g<0>", printable(value))
