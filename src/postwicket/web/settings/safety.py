"""The emergency stop, the allow and block lists, and suppressed addresses."""

from starlette.responses import Response

from postwicket.api.fields import Body, Line
from postwicket.api.inboxes import Why
from postwicket.mailroom import controls, lists
from postwicket.store.sending import ListDirection, ListKind
from postwicket.web.mail import inbox_choices
from postwicket.web.visit import Pages, Visit

pages = Pages()


class Entry(Body):
    direction: ListDirection
    kind: ListKind
    pattern: Line
    inbox_id: Line | None = None


@pages.add("GET /settings/safety")
async def safety(visit: Visit) -> Response:
    """A key that may stop everything and nothing else must still find the button."""
    room, actor = visit.room, visit.actor
    entries = suppressed = None
    if "lists:manage" in actor.permissions and not actor.scope.inbox_id:
        entries = await lists.entries(room, actor)
        suppressed = await lists.suppressions(room, actor, visit.asked("cursor"), 50)
    inboxes = await inbox_choices(visit)
    return await visit.page(
        "settings/safety.html", entries=entries, suppressed=suppressed, inboxes=inboxes
    )


@pages.add("POST /settings/stop")
async def stop(visit: Visit) -> Response:
    await controls.stop(visit.room, visit.actor, visit.parse(Why).reason)
    return visit.go("/settings/safety")


@pages.add("POST /settings/resume")
async def resume(visit: Visit) -> Response:
    await controls.undo_stop(visit.room, visit.actor)
    return visit.back("Sending has resumed.")


@pages.add("POST /settings/lists")
async def add_entry(visit: Visit) -> Response:
    await lists.add(visit.room, visit.actor, **visit.parse(Entry).given())
    return visit.go("/settings/safety", "Added.")


@pages.add("POST /settings/lists/{id}/remove")
async def remove_entry(visit: Visit, id: str) -> Response:
    await lists.remove(visit.room, visit.actor, id)
    return visit.go("/settings/safety", "Removed.")


@pages.add("POST /settings/suppressions/lift")
async def lift(visit: Visit) -> Response:
    await lists.lift_suppression(visit.room, visit.actor, visit.field("address"))
    return visit.go("/settings/safety", "Mail can go to that address again.")
