"""The command that leads to the review page."""

import sys
from typing import Annotated

import typer

from postwicket.cli.mail import connect
from postwicket.cli.options import Data
from postwicket.cli.output import say

commands = typer.Typer()


@commands.command("open")
def open_page(
    browser: Annotated[bool, typer.Option("--browser", help="Also open it in a browser.")] = False,
    data: Data = None,
) -> None:
    """Print a one-time link that signs in to the review page."""
    url = connect(data, owner=True).call("POST", "/v1/signin-links")["url"]
    say(url)
    print("It works once, within an hour.", file=sys.stderr)
    if browser:
        import webbrowser

        webbrowser.open(url)
