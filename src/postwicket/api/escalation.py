"""Routes for alerts."""

from typing import Annotated, Literal

from pydantic import Field

from postwicket.api.fields import Body, Line
from postwicket.api.routing import Call, Routes
from postwicket.mailroom import shapes
from postwicket.notify import escalation, summary
from postwicket.notify.escalation import Escalation, InboxEscalation

routes = Routes()


class QuietHours(Body):
    start: Line
    end: Line
    timezone: Line


class Audience(Body):
    contacts: Annotated[list[str], Field(max_length=20)] | None = None
    triggers: dict[str, bool] | None = None


class EscalationChanges(Audience):
    delivery: Literal["immediate", "digest"] | None = None
    digest_at: Line | None = None
    timezone: Line | None = None
    max_per_hour: int | None = None
    quiet_hours: QuietHours | None = None
    include_excerpt: bool | None = None


class OverrideChanges(Audience):
    override: bool | None = None


class NewChannel(Body):
    url: Annotated[str, Field(max_length=2000)]


@routes.add("GET /v1/escalation")
async def get(call: Call) -> Escalation:
    return await escalation.get(call.room, call.actor)


@routes.add("PUT /v1/escalation")
async def update(call: Call, body: EscalationChanges) -> Escalation:
    """What is left out keeps its value. A new contact is mailed a link to confirm."""
    quiet = {"quiet_hours": body.quiet_hours.model_dump()} if body.quiet_hours else {}
    return await escalation.update(call.room, call.actor, **body.given("quiet_hours") | quiet)


@routes.add("POST /v1/escalation/channels", 201)
async def add_channel(call: Call, body: NewChannel) -> Escalation:
    """`url` is an Apprise URL."""
    return await escalation.add_channel(call.room, call.actor, body.url)


@routes.add("DELETE /v1/escalation/channels/{channel_id}", 204)
async def remove_channel(call: Call, channel_id: str) -> None:
    await escalation.remove_channel(call.room, call.actor, channel_id)


@routes.add("POST /v1/escalation/test")
async def test(call: Call) -> shapes.Data[dict[str, str]]:
    return {"data": await escalation.test(call.room, call.actor)}


@routes.add("GET /v1/digest")
async def digest(call: Call) -> dict[str, str]:
    """The `title` and `body` of a summary of everything that awaits a person."""
    return (await summary.digest(call.room, call.actor))._asdict()


@routes.add("GET /v1/inboxes/{inbox_id}/escalation")
async def get_for_inbox(call: Call, inbox_id: str) -> InboxEscalation:
    return await escalation.get_for_inbox(call.room, call.actor, inbox_id)


@routes.add("PUT /v1/inboxes/{inbox_id}/escalation")
async def update_for_inbox(call: Call, inbox_id: str, body: OverrideChanges) -> InboxEscalation:
    return await escalation.update_for_inbox(
        call.room, call.actor, inbox_id, **body.given("triggers")
    )
