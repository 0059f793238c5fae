"""The audit trail, under a chart of what triage decided."""

from starlette.responses import Response

from postwicket.clock import iso
from postwicket.mailroom import desk, review
from postwicket.web.mail import inbox_choices
from postwicket.web.visit import Pages, Visit

pages = Pages()
DAYS = 14


@pages.add("GET /activity")
async def activity(visit: Visit) -> Response:
    room, actor, inbox_id = visit.room, visit.actor, visit.asked("inbox")
    days = await desk.decisions(room, actor, inbox_id, DAYS)
    trail = await review.trail(
        room, actor, inbox_id, ref=visit.asked("ref"), cursor=visit.asked("cursor")
    )
    return await visit.page(
        "activity.html",
        days=days,
        totals={outcome: sum(day.decided[outcome] for day in days) for outcome in desk.OUTCOMES},
        busiest=max(sum(day.decided.values()) for day in days),
        entries=[(iso(entry.at), entry) for entry in trail.items],
        subjects=await desk.subjects(room, actor, {one.ref for one in trail.items if one.ref}),
        older=trail.next_cursor,
        inboxes=await inbox_choices(visit),
    )
