"""The owner's domains, with their DKIM keys."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

import sqlalchemy as sa

from postwicket.store.conn import Conn
from postwicket.store.inboxes import Inbox, inboxes
from postwicket.store.rows import Rows

RecordStatus = Literal["ok", "missing", "mismatch"]


class DkimKey(TypedDict):
    selector: str
    public: str  # The TXT record.
    sealed: str  # The private key, encrypted. Empty once it has stopped signing.
    since: int  # When it took its present role.


class Check(TypedDict):
    status: RecordStatus
    found: list[str]


@dataclass(slots=True)
class Domain:
    id: str
    name: str
    token: str
    dkim: DkimKey
    created_at: int
    status: Literal["pending", "verified", "failed"] = "pending"
    receiving: bool = True
    catch_all_inbox_id: str | None = None
    dkim_next: DkimKey | None = None
    dkim_previous: DkimKey | None = None
    checks: dict[str, Check] = field(default_factory=dict)  # By record.
    verified_at: int | None = None
    last_checked_at: int | None = None


domains = Rows(Domain, "domains", "id", sa.Index("domains_name", "name", unique=True))


def inboxes_on(conn: Conn, name: str) -> list[Inbox]:
    c = inboxes.c
    where = (
        c.source == "hosted",
        c.deleted_at.is_(None),
        c.address.endswith(f"@{name}", autoescape=True),
    )
    return inboxes.fetch(conn, inboxes.select.where(*where))
