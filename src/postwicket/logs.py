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


class _Repeats(logging.Filter):
    """While the database is down, every request would log the same line."""

    SECONDS = 10

    def __init__(self) -> None:
        super().__init__()
        self._ends = 0.0
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created >= self._ends:
            self._ends, self._said = record.created + self.SECONDS, set()
        if record.levelno < logging.ERROR or record.exc_info:
            return True
        is_new = (message := record.getMessage()) not in self._said
        self._said.add(message)
        return is_new


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(settings.log_format == "json"))
    handler.addFilter(_Repeats())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("postwicket").setLevel(logging.INFO)
    # These would log what a peer sent, or a piece of a mail or an attachment.
    for name in ("mail.log", "uvicorn.error", "pypdf"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
