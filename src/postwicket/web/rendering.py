"""The templates, and how they write values. Everything is escaped unless it is markup of ours."""

import re
import secrets
import zlib
from email.utils import parseaddr
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import orjson

from postwicket.mailroom import shapes

if TYPE_CHECKING:
    from jinja2 import Environment

FOLDER = Path(__file__).parent
# Characters that take no room or reverse their neighbours. Joiners and single direction marks
# are left alone: ordinary Persian, Hebrew and emoji need them.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff"
    r"\U000e0000-\U000e01ef]"
)


def evident(text: str | None) -> str:
    """Spell out what a person could not see, for text that they judge by its looks."""
    return _UNSEEN.sub(lambda found: f"‹U+{ord(found[0]):04X}›", text or "")


def bare_address(sender: str) -> str:
    """In a narrow field, a long name would push the address itself out of sight."""
    return sender.rpartition("<")[2].removesuffix(">")


def sender_name(sender: str) -> str:
    return ("<" in sender and parseaddr(sender)[0]) or bare_address(sender) or "Unknown sender"


def unwritten(draft: shapes.Draft) -> bool:
    """Whether it has no words of its own yet, as when triage only quotes what was asked."""
    own = [line for line in (draft["text"] or "").splitlines() if line.strip()[:1] not in ("", ">")]
    return not (own or draft["html"] or draft["attachments"] or draft["data"] is not None)


def words(name: object) -> str:
    return re.sub(r"[_.]", " ", str(name))


def as_json(data: object) -> str:
    return orjson.dumps(data, option=orjson.OPT_INDENT_2).decode()


def url(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


@cache
def asset(name: str) -> bytes:
    return (FOLDER / "static" / name).read_bytes()


@cache
def _asset_url(name: str) -> str:
    return url(f"/static/{name}", v=f"{zlib.crc32(asset(name)):x}")


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (evident, bare_address, sender_name, words, as_json)
    environment.filters |= {write.__name__: write for write in filters}
    environment.filters |= {"number": "{:,}".format, "zip": zip}
    environment.tests["unwritten"] = unwritten
    environment.globals |= {"url": url, "asset": _asset_url, "nonce": secrets.token_hex}
    return environment


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)
