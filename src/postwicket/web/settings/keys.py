"""Keys: making one, which is shown once, and revoking one."""

from starlette.responses import Response

from postwicket.api.keys import NewKey
from postwicket.clock import DAY
from postwicket.errors import invalid
from postwicket.mailroom import keys, view
from postwicket.web.mail import inbox_choices
from postwicket.web.visit import Pages, Visit

pages = Pages()
LIVES = {"1": "In a day", "30": "In 30 days", "365": "In a year"}


@pages.add("GET /settings/keys")
async def listing(visit: Visit, secret: str | None = None) -> Response:
    found = await keys.page(visit.room, visit.actor, visit.asked("cursor"), 50)
    return await visit.page(
        "settings/keys.html",
        found=view.paged(found, view.key),
        inboxes=await inbox_choices(visit),
        lives=LIVES,
        secret=secret,
    )


@pages.add("POST /settings/keys")
async def create(visit: Visit) -> Response:
    """It answers with the page itself, so that the secret is in no URL and no cookie."""
    role, days = visit.field("role") or "agent", visit.field("days")
    if days and days not in LIVES:
        raise invalid(f"A key made here lasts {', '.join(LIVES)} days, or until it is revoked.")
    new = visit.parse(NewKey, kind="person" if role == "person" else "agent")
    preset = None if role == "person" else [role]
    ends = visit.room.now() + int(days) * DAY if days else None
    _, secret = await keys.create(
        visit.room, visit.actor, new.name, new.kind, new.inbox_id, preset, ends
    )
    return await listing(visit, secret)


@pages.add("POST /settings/keys/{id}/revoke")
async def revoke(visit: Visit, id: str) -> Response:
    await keys.revoke(visit.room, visit.actor, id)
    return visit.go("/settings/keys", "Revoked.")
