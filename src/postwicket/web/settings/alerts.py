"""Where alerts go, about what, and when."""

from starlette.responses import Response

from postwicket.api.escalation import EscalationChanges, NewChannel
from postwicket.errors import invalid
from postwicket.notify import escalation
from postwicket.notify.alert_policy import TRIGGERS
from postwicket.web.visit import Pages, Visit

pages = Pages()


@pages.add("GET /settings/alerts")
async def alerts(visit: Visit, results: dict[str, str] | None = None) -> Response:
    policy = await escalation.get(visit.room, visit.actor)
    return await visit.page("settings/alerts.html", policy=policy, results=results)


@pages.add("POST /settings/alerts")
async def save(visit: Visit) -> Response:
    start, end = visit.field("quiet_start"), visit.field("quiet_end")
    if bool(start) != bool(end):
        raise invalid("Quiet hours need both a start and an end, or neither.")
    quiet = {
        "start": start,
        "end": end,
        "timezone": visit.field("quiet_zone") or visit.field("timezone"),
    }
    changes = visit.parse(
        EscalationChanges,
        contacts=[visit.field("contacts")] if visit.field("contacts") else [],
        triggers={name: bool(visit.field(f"on_{name}")) for name in TRIGGERS},
        include_excerpt=bool(visit.field("include_excerpt")),
    ).given()
    await escalation.update(
        visit.room, visit.actor, **changes, quiet_hours=quiet if start else None
    )
    return visit.go("/settings/alerts", "Saved.")


@pages.add("POST /settings/alerts/channels")
async def add_channel(visit: Visit) -> Response:
    await escalation.add_channel(visit.room, visit.actor, visit.parse(NewChannel).url)
    return visit.go("/settings/alerts", "Added. Send a test to see that it works.")


@pages.add("POST /settings/alerts/channels/{id}/remove")
async def remove_channel(visit: Visit, id: str) -> Response:
    await escalation.remove_channel(visit.room, visit.actor, id)
    return visit.go("/settings/alerts", "Removed.")


@pages.add("POST /settings/alerts/test")
async def test(visit: Visit) -> Response:
    return await alerts(visit, await escalation.test(visit.room, visit.actor))
