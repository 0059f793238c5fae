"""The list of commands."""

import typer

from postwicket.cli import (
    alerts,
    connect,
    demo,
    doctor,
    domains,
    keys,
    knowledge,
    mail,
    maintenance,
    open,
    review,
    serve,
    tools,
    trace,
    triage,
)

app = typer.Typer(
    help="Self-hosted email for AI agents. Start with `postwicket demo` or `postwicket serve`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
AREAS = (
    demo,
    serve,
    open,
    mail,
    keys,
    tools,
    triage,
    knowledge,
    connect,
    review,
    alerts,
    trace,
    domains,
    doctor,
    maintenance,
)
for area in AREAS:
    app.add_typer(area.commands)
