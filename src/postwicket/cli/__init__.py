"""The `postwicket` command. Each command imports what it needs, so that `--help` is quick."""

import sys

from postwicket.errors import Error


def main() -> None:
    from postwicket.cli.app import app

    try:
        app(prog_name="postwicket")
    except Error as error:
        print(f"postwicket: {error.message}", file=sys.stderr)
        sys.exit(1)
