"""Routes for triage's rules, corrections, sender memory and track record."""

from typing import Annotated, Any

from fastapi import Body as Whole

from postwicket.api.fields import Body, Limit
from postwicket.api.routing import Call, Routes
from postwicket.mailroom import shapes
from postwicket.store.decisions import Action
from postwicket.triage import corrections, memory, rulebook, track_record

routes = Routes()


class Corrected(Body):
    action: Action


@routes.add("GET /v1/triage/rules")
async def rules(call: Call) -> rulebook.Rulebook:
    """The owner's rules, and the built-in guards."""
    return await rulebook.listing(call.room, call.actor)


@routes.add("POST /v1/triage/rules", 201)
async def add_rule(call: Call, body: Annotated[dict[str, Any], Whole()]) -> rulebook.ShownRule:
    """`action` and any of `from`, `inbox`, `list`, `subject` and `text`, as in the rules file."""
    return await rulebook.add(call.room, call.actor, body)


@routes.add("DELETE /v1/triage/rules/{rule_id}", 204)
async def remove_rule(call: Call, rule_id: str) -> None:
    await rulebook.remove(call.room, call.actor, rule_id)


@routes.add("PUT /v1/messages/{message_id}/correction")
async def correct(call: Call, message_id: str, body: Corrected) -> shapes.Summary:
    """Say what this mail called for. Similar mail follows. Nothing is sent."""
    return await corrections.correct(call.room, call.actor, message_id, body.action)


@routes.add("DELETE /v1/messages/{message_id}/correction")
async def undo(call: Call, message_id: str) -> shapes.Summary:
    return await corrections.undo(call.room, call.actor, message_id)


@routes.add("GET /v1/triage/corrections")
async def corrected(
    call: Call, inbox_id: str | None = None, cursor: str | None = None, limit: Limit = 20
) -> shapes.Paged[memory.ShownCorrection]:
    return await corrections.page(call.room, call.actor, inbox_id, cursor=cursor, limit=limit)


@routes.add("GET /v1/messages/{message_id}/sender")
async def sender(call: Call, message_id: str) -> memory.History:
    """What has passed between this message's inbox and its sender."""
    return await memory.history(call.room, call.actor, message_id)


@routes.add("GET /v1/triage/track-record")
async def record(call: Call, inbox_id: str | None = None) -> track_record.TrackRecord:
    """The fate of the newest 200 replies that were, or would have been, automatic."""
    return await track_record.track_record(call.room, call.actor, inbox_id)
