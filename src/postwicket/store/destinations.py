"""Addresses that get mail automatically, once their holder has agreed: forwards and alerts."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from postwicket.store.rows import Rows, belongs_to

Purpose = Literal["forward", "alert"]


@dataclass(slots=True)
class Destination:
    id: str
    inbox_id: str  # The inbox that sends to it.
    purpose: Purpose
    address: str
    created_at: int
    token_digest: bytes | None = None
    asked_at: int | None = None
    confirmed_at: int | None = None
    skip_flagged: bool = True
    forwarded_count: int = 0
    last_forwarded_at: int | None = None


destinations = Rows(
    Destination,
    "destinations",
    "id",
    belongs_to("inbox_id", "inboxes.id"),
    sa.Index("destinations_inbox", "inbox_id", "address", unique=True),
    sa.Index("destinations_token", "token_digest"),
)
