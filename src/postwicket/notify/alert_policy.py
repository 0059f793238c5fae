"""Whom to alert, about what, and when."""

import secrets
from dataclasses import asdict, dataclass, field
from datetime import datetime, time, timedelta
from typing import Literal, TypedDict
from zoneinfo import ZoneInfo

from postwicket.clock import from_datetime, to_datetime
from postwicket.store import workspace
from postwicket.store.alerts import overrides
from postwicket.store.conn import Conn
from postwicket.store.destinations import destinations

TRIGGERS = {
    "needs_human": True,
    "held": True,
    "draft_created": True,
    "draft_failed": True,
    "phishing": True,
    "emergency_stop": True,
    "mailbox_failed": True,
    "blocked": False,
}


class QuietHours(TypedDict):
    start: str
    end: str
    timezone: str


class Channel(TypedDict):
    id: str
    name: str
    sealed: str  # An Apprise URL, which holds credentials.


@dataclass(slots=True)
class Policy:
    contacts: list[str] = field(default_factory=list)
    channels: list[Channel] = field(default_factory=list)
    triggers: dict[str, bool] = field(default_factory=lambda: dict(TRIGGERS))
    delivery: Literal["immediate", "digest"] = "immediate"
    digest_at: str = "08:00"
    timezone: str = "UTC"
    max_per_hour: int = 10
    quiet_hours: QuietHours | None = None
    include_excerpt: bool = False
    # In every alert, so that one which comes back as mail is known for ours.
    mark: str = field(default_factory=lambda: secrets.token_hex(6))

    def earliest(self, waiting_since: int, now: int) -> int:
        """When what has waited since then may be told."""
        at = now
        if self.delivery == "digest":
            at = max(now, _next(self.digest_at, self.timezone, waiting_since))
        if quiet := self.quiet_hours:
            start, end = (_next(t, quiet["timezone"], at) for t in (quiet["start"], quiet["end"]))
            at = end if end < start else at
        return at


def _next(clock_time: str, zone: str, after: int) -> int:
    """The first moment after `after` at which that zone's clocks show this time."""
    today, zone_info = to_datetime(after).astimezone(ZoneInfo(zone)).date(), ZoneInfo(zone)
    days = (today + timedelta(days) for days in range(3))
    moments = (
        from_datetime(datetime.combine(d, time.fromisoformat(clock_time), zone_info)) for d in days
    )
    return next(moment for moment in moments if moment > after)


def load(conn: Conn) -> Policy:
    return Policy(**workspace.get(conn, "alerts") or {})


def save(conn: Conn, policy: Policy) -> None:
    workspace.put(conn, "alerts", asdict(policy))


def confirmed(conn: Conn) -> dict[str, int | None]:
    return {one.address: one.confirmed_at for one in destinations.all(conn, purpose="alert")}


def targets(conn: Conn, policy: Policy, trigger: str, inbox_id: str | None) -> list[str]:
    """Channels' ids, and the addresses of contacts who have agreed."""
    contacts, triggers = policy.contacts, policy.triggers
    if inbox_id and (own := overrides.get(conn, inbox_id=inbox_id)) and own.override:
        contacts, triggers = own.contacts, triggers | (own.triggers or {})
    if not triggers[trigger]:
        return []
    # The stop holds for everyone, so news of it cannot go by mail.
    agreed = {} if trigger == "emergency_stop" else confirmed(conn)
    return [channel["id"] for channel in policy.channels] + [a for a in contacts if agreed.get(a)]
