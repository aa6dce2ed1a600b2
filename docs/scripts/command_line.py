"""Writes docs/reference/command-line.md from the help of the `roofdiff` command."""

import re
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from textwrap import dedent
from typing import Any

from typer import Context
from typer.main import get_command

from roofdiff.cli.app import COMMANDS, app

PAGE = Path(__file__).parents[1] / "reference" / "command-line.md"
INTRODUCTION = """\
<!-- Generated from the help by docs/scripts/command_line.py. Run `make docs` to update it. -->

# Command line

This page lists every roofdiff command and its options. `roofdiff COMMAND --help` prints the same \
text, and `roofdiff --version` prints the installed version."""


def page() -> str:
    """Return the Markdown of the whole page."""
    commands = get_command(app).commands
    blocks = [INTRODUCTION]
    for task, functions in COMMANDS.items():
        blocks.append(f"## {task}")
        for function in functions:
            blocks += _blocks(commands[function.__name__])
    return "\n\n".join(blocks) + "\n"


def _blocks(command: Any) -> Iterator[str]:
    """Yield the headings, paragraphs and lists that describe one command."""
    context, name = Context(command), f"roofdiff {command.name}"
    description, _, examples = cleandoc(command.help).partition("\n\nExamples:\n")
    yield f"### `{name}`"
    yield _escaped(description)
    yield f"```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```"
    for heading, rows in command.sections(context).items():
        if rows:
            yield f"**{heading}**"
            yield "\n".join(f"- `{term}`: {_description(text)}" for term, text in rows)
    yield "**Examples**"
    yield f"```sh\n{dedent(examples)}\n```"


def _description(text: str) -> str:
    """Return an option's help, with a closing "[default: x]" or "[required]" as a sentence."""
    text = re.sub(r"\s*\[default: \(?(.*?)\)?\]$", r" Default: \1.", text)
    return _escaped(re.sub(r"\s*\[required\]$", " Required.", text).strip())


def _escaped(text: str) -> str:
    """Return plain text as Markdown. Options become code, so that their dashes are kept."""
    return re.sub(r"(?<![`\w])--[a-z-]+", r"`\g<0>`", text.replace("*", r"\*").replace("<", "&lt;"))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
