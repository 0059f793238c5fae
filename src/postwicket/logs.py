"""Where the log goes, and in what form."""

import logging

from postwicket.settings import Settings


def configure(settings: Settings) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("postwicket").setLevel(logging.INFO)
    # These two would log what a peer sent, or an exception's text, which may quote mail.
    for name in ("mail.log", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
