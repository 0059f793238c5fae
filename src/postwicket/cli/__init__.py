"""The `postwicket` command. Each command imports what it needs, so that `--help` is quick."""

import io
import sys

from postwicket.errors import Error


def main() -> None:
    from postwicket.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):  # Mail has characters that some terminals lack.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="postwicket")
    except Error as error:
        print(f"postwicket: {error.message}", file=sys.stderr)
        sys.exit(1)
