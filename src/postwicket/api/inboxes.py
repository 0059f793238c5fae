"""Routes for inboxes."""

from typing import Annotated, cast

from pydantic import Field

from postwicket.api.fields import Body, Limit, Line, Name, metadata_filter
from postwicket.api.routing import Call, Routes, json_response
from postwicket.mailroom import controls, inboxes, shapes
from postwicket.store.inboxes import Approval, Metadata

routes = Routes()
Ttl = Annotated[int, Field(ge=60, le=86_400)]


class NewInbox(Body):
    username: Line | None = None
    domain: Line | None = None
    display_name: Line | None = None
    client_id: Name | None = None
    metadata: Metadata | None = None
    ttl_seconds: Ttl | None = None


class InboxChanges(Body):
    display_name: Line | None = None
    metadata: Metadata | None = None
    ttl_seconds: Ttl | None = None
    promotions_filter: bool | None = None
    approval: Approval | None = None
    daily_send_limit: Annotated[int, Field(ge=0, le=10**9)] | None = None


class TriageChanges(Body):
    enabled: bool | None = None
    auto_reply: bool | None = None
    every_seconds: Annotated[int, Field(ge=1, le=86_400)] | None = None


class Why(Body):
    reason: Annotated[str, Field(max_length=500)] | None = None


@routes.add("POST /v1/inboxes", 201, responses={200: {"model": shapes.Inbox}})
async def create(call: Call, body: NewInbox | None = None) -> shapes.Inbox:
    """A repeated `client_id` answers 200 with the first inbox. `ttl_seconds` makes it temporary."""
    inbox, is_new = await inboxes.create(call.room, call.actor, **(body.given() if body else {}))
    return inbox if is_new else cast(shapes.Inbox, json_response(inbox))


@routes.add("GET /v1/inboxes")
async def page(
    call: Call,
    address: str | None = None,
    temporary: bool | None = None,
    include_temporary: bool = False,
    cursor: str | None = None,
    limit: Limit = 20,
) -> shapes.Paged[shapes.Inbox]:
    """`metadata.NAME=VALUE` filters too."""
    return await inboxes.page(
        call.room,
        call.actor,
        temporary=temporary if temporary is not None or include_temporary else False,
        metadata=metadata_filter(call),
        address=address,
        cursor=cursor,
        limit=limit,
    )


@routes.add("GET /v1/inboxes/{inbox_id}")
async def get(call: Call, inbox_id: str) -> shapes.Inbox:
    return await inboxes.get(call.room, call.actor, inbox_id)


@routes.add("PATCH /v1/inboxes/{inbox_id}")
async def update(call: Call, inbox_id: str, body: InboxChanges) -> shapes.Inbox:
    """`approval` and `daily_send_limit` take a person's key."""
    changes = body.given("display_name", "daily_send_limit", "promotions_filter")
    if "promotions_filter" in changes:
        changes["promotions_filter"] = bool(body.promotions_filter)
    return await inboxes.update(call.room, call.actor, inbox_id, **changes)


@routes.add("PATCH /v1/inboxes/{inbox_id}/triage")
async def set_triage(call: Call, inbox_id: str, body: TriageChanges) -> shapes.Inbox:
    """With `every_seconds` triage runs on a schedule; with null, on arrival."""
    names = {"enabled": "triage", "auto_reply": "auto_reply", "every_seconds": "triage_every"}
    changes = {names[name]: value for name, value in body.given("every_seconds").items()}
    return await inboxes.update(call.room, call.actor, inbox_id, **changes)


@routes.add("DELETE /v1/inboxes/{inbox_id}", 204)
async def delete(call: Call, inbox_id: str) -> None:
    await inboxes.delete(call.room, call.actor, inbox_id)


@routes.add("POST /v1/inboxes/{inbox_id}/pause")
async def pause(call: Call, inbox_id: str, body: Why | None = None) -> shapes.Inbox:
    return await controls.pause(call.room, call.actor, inbox_id, body.reason if body else None)


@routes.add("POST /v1/inboxes/{inbox_id}/resume")
async def resume(call: Call, inbox_id: str) -> shapes.Inbox:
    return await controls.resume(call.room, call.actor, inbox_id)
