"""The layout of `--help`: commands and options grouped by task, with examples at the end."""

from functools import partial
from inspect import cleandoc
from typing import Any

from typer import Option
from typer.core import TyperCommand, TyperGroup

# The headings of a command's options, in the order in which they are shown.
HEADINGS = (
    OUTPUT := "Output",
    GENERAL := "Options",
    DATASET := "Dataset",
    LABELS := "Other training data",
    IMAGERY := "Imagery",
    DETECTION := "Model and detection",
    FOOTPRINTS := "Footprint layer",
    PARCELS := "Parcels, permits and zones",
    TRAINING := "Training",
    BUDGET := "Training budget (pass at most one)",
    HARDWARE := "Hardware",
)

output_option = partial(Option, rich_help_panel=OUTPUT)
dataset_option = partial(Option, rich_help_panel=DATASET)
labels_option = partial(Option, rich_help_panel=LABELS)
imagery_option = partial(Option, rich_help_panel=IMAGERY)
detection_option = partial(Option, rich_help_panel=DETECTION)
footprints_option = partial(Option, rich_help_panel=FOOTPRINTS)
parcels_option = partial(Option, rich_help_panel=PARCELS)
training_option = partial(Option, rich_help_panel=TRAINING)
budget_option = partial(Option, rich_help_panel=BUDGET)
hardware_option = partial(Option, rich_help_panel=HARDWARE)

Sections = dict[str, list[tuple[str, str]]]  # each heading's names and descriptions


class Help:
    """Writes the help of a command whose docstring ends with a section "Examples:"."""

    help: str | None

    def sections(self, ctx: Any) -> Sections:
        raise NotImplementedError

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(self._docstring()[0])

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, rows in self.sections(ctx).items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Write the examples without wrapping them, so that they can be pasted."""
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line.strip()}\n" for line in self._docstring()[1]))

    def _docstring(self) -> tuple[str, list[str]]:
        """Return the description, and the lines of the examples."""
        description, _, examples = cleandoc(self.help or "").partition("\n\nExamples:\n")
        return description, examples.splitlines()


class Command(Help, TyperCommand):
    """A command whose options are grouped by task."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*map(_usage, self._arguments(ctx)), "[OPTIONS]"]

    def sections(self, ctx: Any) -> Sections:
        arguments = self._arguments(ctx)
        rows: Sections = {"Arguments": [(_name(one), one.help) for one in arguments]}
        rows |= {heading: [] for heading in HEADINGS}
        options: list[Any] = [one for one in self.params if one not in arguments]
        for option in options:
            rows[option.rich_help_panel or GENERAL].append(option.get_help_record(ctx))
        return rows

    def _arguments(self, ctx: Any) -> list[Any]:
        return [one for one in self.get_params(ctx) if one.param_type_name == "argument"]


class Commands(Help, TyperGroup):
    """The top-level command, whose subcommands are grouped by task."""

    def sections(self, ctx: Any) -> Sections:
        rows: Sections = {}
        commands: dict[str, Any] = dict(self.commands)
        for name, command in commands.items():
            summary = command.help.partition("\n")[0]
            rows.setdefault(command.rich_help_panel, []).append((name, summary))
        options = [one.get_help_record(ctx) for one in self.get_params(ctx)]
        return rows | {GENERAL: list(filter(None, options))}


def _name(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper())


def _usage(argument: Any) -> str:
    name = _name(argument) + ("..." if argument.nargs == -1 else "")
    return name if argument.required else f"[{name}]"
