"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option("--data", envvar="POSTWICKET_DATA", metavar="DIR", help="The data folder."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
InboxName = Annotated[
    str, typer.Argument(metavar="INBOX", help="An inbox's address, username or id.")
]
