"""Commands that work on the store itself: verify, backup, restore, move, import and export."""

from typing import TYPE_CHECKING

import typer

from postwicket.cli.options import AsJson, Data
from postwicket.cli.output import print_json, say

if TYPE_CHECKING:
    from postwicket.mailroom.verify import Report

commands = typer.Typer()


def _conclude(report: "Report", as_json: bool = False) -> None:
    from dataclasses import asdict

    if as_json:
        print_json(asdict(report))
    else:
        say(
            *report.faults,
            f"Messages: {report.messages:,}. Faults: {report.fault_count or 'none'}.",
        )
    if report.fault_count:
        raise typer.Exit(1)


@commands.command()
def verify(data: Data = None, as_json: AsJson = False) -> None:
    """Check the store's consistency. It changes nothing, and exits with 1 on a fault."""
    from postwicket import settings
    from postwicket.mailroom.verify import verify

    _conclude(verify(settings.load(data=data)), as_json)
