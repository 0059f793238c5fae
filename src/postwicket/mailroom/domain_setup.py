"""Adding, verifying and removing domains, and rotating their DKIM keys."""

import re
from typing import Any

from postwicket.clock import DAY, HOUR
from postwicket.errors import Error, invalid, not_found
from postwicket.mail.addresses import checked_address
from postwicket.mailroom import domain_records, inboxes
from postwicket.mailroom.access import Actor, reach_inbox, record
from postwicket.mailroom.domains import CHECK, KEY_LIFE, ensure, new_key
from postwicket.mailroom.room import Mailroom
from postwicket.mailroom.runner import Worker
from postwicket.settings import DEFAULT_DOMAIN, DOMAIN_PATTERN, Settings
from postwicket.store import events, jobs
from postwicket.store.conn import Conn
from postwicket.store.domains import Check, Domain, domains, inboxes_on

MAX_DOMAINS = 100
RETIRE_AFTER = 7 * DAY  # Mail signed with the old key may be on its way that long.


def _reach(conn: Conn, actor: Actor, domain_id: str) -> Domain:
    actor.require("domains:manage", workspace=True)
    if not (domain := domains.get(conn, id=domain_id)):
        raise not_found("domain")
    return domain


async def add(
    room: Mailroom, actor: Actor, name: str, receiving: bool = True
) -> tuple[Domain, bool]:
    """Returns the domain, and whether it is new."""
    actor.require("domains:manage", workspace=True)
    try:
        bare = checked_address(f"a@{name.strip().lstrip('@')}")[2:]
    except Error:
        bare = ""
    if not re.match(DOMAIN_PATTERN, bare) or bare == DEFAULT_DOMAIN:
        raise invalid(f"{name!r} is not a domain of your own, such as mail.example.com.")
    if len(await room.db.read(domains.all)) >= MAX_DOMAINS:
        raise invalid(f"There can be up to {MAX_DOMAINS} domains.")
    domain, is_new = await ensure(room, bare, receiving)
    if is_new:
        await room.db.write(record, actor, "domain.added", None, domain.id, domain=bare)
    return domain, is_new


async def listed(room: Mailroom, actor: Actor) -> list[Domain]:
    actor.require("domains:manage", workspace=True)
    if room.settings.domain:
        await ensure(room, room.settings.domain)
    return (await room.db.read(domains.all))[::-1]


async def get(room: Mailroom, actor: Actor, domain_id: str) -> Domain:
    return await room.db.read(_reach, actor, domain_id)


async def update(room: Mailroom, actor: Actor, domain_id: str, **changes: Any) -> Domain:
    """Takes `receiving` and `catch_all_inbox_id`."""

    def change(conn: Conn) -> Domain:
        domain = _reach(conn, actor, domain_id)
        if inbox_id := changes.get("catch_all_inbox_id"):
            inbox = reach_inbox(conn, actor, inbox_id)
            if inbox.source != "hosted" or inbox.expires_at:
                raise invalid("A catch-all must be a permanent hosted inbox.")
        if changes.get("receiving") is False and domain.name == room.settings.domain:
            raise invalid("The domain in POSTWICKET_DOMAIN always receives.")
        record(conn, actor, "domain.configured", None, domain.id, **changes)
        return domains.update(conn, domain, **changes)

    return await room.db.write(change)


async def remove(room: Mailroom, actor: Actor, domain_id: str, force: bool = False) -> None:
    domain = await get(room, actor, domain_id)
    if domain.name == room.settings.domain:
        raise Error(409, "domain_in_use", "POSTWICKET_DOMAIN names this domain. Unset it first.")

    def change(conn: Conn) -> None:
        using = inboxes_on(conn, domain.name)
        if using and not force:
            message = f"{len(using)} inboxes use this domain. Give force to delete them with it."
            raise Error(409, "domain_in_use", message)
        for inbox in using:
            inboxes.retire(conn, actor, inbox)
        domains.delete(conn, id=domain.id)
        jobs.cancel(conn, CHECK, domain.id)
        record(conn, actor, "domain.removed", None, domain.id, domain=domain.name)

    await room.db.write(change)


def _tell(conn: Conn, event: str, domain: Domain, **facts: str) -> None:
    about = {"id": domain.id, "domain": domain.name, "status": domain.status}
    dkim = {"selector": domain.dkim["selector"]}
    events.emit(conn, event, None, domain.id, domain={**about, "dkim": dkim}, **facts)


def _apply(conn: Conn, settings: Settings, domain_id: str, checks: dict[str, Check]) -> Domain:
    if not (domain := domains.get(conn, id=domain_id)):
        raise not_found("domain")
    last_checked = domain.last_checked_at or 0
    domains.update(conn, domain, checks=checks, last_checked_at=conn.now)

    def published() -> dict[str, bool]:
        records = domain_records.wanted(settings, domain)
        needed = [r for r in records if r.required or r.key == "dkim_next"]
        return {r.key: domain_records.last_check(domain, r)["status"] == "ok" for r in needed}

    if domain.dkim_next and published()["dkim_next"]:
        now = {"since": conn.now}
        old, new = {**domain.dkim, **now, "sealed": ""}, {**domain.dkim_next, **now}
        domains.update(conn, domain, dkim=new, dkim_next=None, dkim_previous=old)
        _tell(conn, "domain.dkim_rotated", domain)
    elif domain.dkim_previous and conn.now > domain.dkim_previous["since"] + RETIRE_AFTER:
        domains.update(conn, domain, dkim_previous=None)
    if last_checked < domain.dkim["since"] + KEY_LIFE <= conn.now:
        _tell(conn, "domain.dkim_rotation_due", domain)
    # A failed domain keeps its inboxes and its mail: a slip in DNS must lose nothing.
    complete = all(ok for key, ok in published().items() if key != "dkim_next")
    status = "verified" if complete else "failed" if domain.verified_at else "pending"
    if status != (before := domain.status):
        domains.update(conn, domain, status=status, verified_at=domain.verified_at or conn.now)
        _tell(conn, f"domain.{status}", domain, previous_status=before)
    return domain


async def _check(room: Mailroom, domain: Domain) -> Domain:
    checks = await domain_records.look_up(room.settings, domain)
    return await room.db.write(_apply, room.settings, domain.id, checks)


async def verify(room: Mailroom, actor: Actor, domain_id: str) -> Domain:
    """Look in DNS now. A new key that has been published starts signing."""
    return await _check(room, await get(room, actor, domain_id))


async def rotate(room: Mailroom, actor: Actor, domain_id: str) -> Domain:
    """Make the next key. Asking again keeps it, since its record may be on its way."""
    await get(room, actor, domain_id)
    key = await new_key(room)

    def change(conn: Conn) -> Domain:
        domain = _reach(conn, actor, domain_id)
        record(conn, actor, "domain.rotating", None, domain.id)
        return domains.update(conn, domain, dkim_next=domain.dkim_next or key)

    return await room.db.write(change)


async def activate(room: Mailroom, actor: Actor, domain_id: str) -> Domain:
    if not (await get(room, actor, domain_id)).dkim_next:
        raise Error(409, "no_rotation", "No new key is waiting. Start a rotation first.")
    if (domain := await verify(room, actor, domain_id)).dkim_next:
        raise Error(409, "dkim_record_not_found", "Publish the dkim_next record, then try again.")
    return domain


async def check_now_and_then(room: Mailroom, job: jobs.Job) -> None:
    if domain := await room.db.read(domains.get, id=job.ref):
        domain = await _check(room, domain)
        settled = domain.status == "verified" and not domain.dkim_next
        await room.db.write(jobs.postpone, job, room.now() + (DAY if settled else HOUR))


WORKERS = (Worker(CHECK, check_now_and_then, at_once=2),)
