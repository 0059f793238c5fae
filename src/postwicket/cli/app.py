"""The list of commands."""

import typer

from postwicket.areas import exported

app = typer.Typer(
    help="Self-hosted email for AI agents. Start with `postwicket demo` or `postwicket serve`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in exported("cli", "commands"):
    app.add_typer(commands)
