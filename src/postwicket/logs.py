"""Where the log goes, and in what form."""

import json
import logging

from postwicket.clock import SECOND, iso
from postwicket.mailroom.runner import describe
from postwicket.settings import Settings


class _Lines(logging.Formatter):
    """One line for each record. An exception's own text may quote mail, so it is left out."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, message = iso(int(record.created * SECOND)), record.getMessage()
        if error := record.exc_info and record.exc_info[1]:
            # asyncio adds the exception's text to the message, from the second line on.
            first = message.partition("\n")[0]
            message = f"{first}: {describe(error)}"
        if self._as_json:
            level = record.levelname.lower()
            fields = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(fields)
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
        return f"{time} {record.levelname} {shown}"


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(settings.log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("postwicket").setLevel(logging.INFO)
    # These would log what a peer sent, or a piece of a mail or an attachment.
    for name in ("mail.log", "uvicorn.error", "pypdf"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
