"""Routes that read messages and wait for them."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Query, Response
from pydantic import BaseModel, Field

from postwicket.api.fields import Body, Labels, Limit, Moment, Seconds, commas, micros
from postwicket.api.routing import Call, Routes, binary
from postwicket.errors import not_found
from postwicket.mailroom import attachments, messages, search, shapes, waits
from postwicket.store.messages import Channel, Direction, Status, Type

routes = Routes()
Ids = Annotated[list[str], Field(min_length=1, max_length=100)]
Sender = Annotated[str | None, Query(alias="from", max_length=320)]
Listed = shapes.Paged[shapes.Message | shapes.Summary]


class Listing(BaseModel):
    labels: str | None = None
    direction: Direction | None = None
    is_read: bool | None = None
    status: Status | None = None
    channel: Channel | None = None
    type: Type | None = None
    screening: Literal["screened", "pending", "held", "released"] | None = None
    promotions: Literal["include", "exclude", "only"] = "include"
    include_blocked: bool = False
    include_held: bool = False
    view: Literal["full", "summary"] = "full"
    cursor: str | None = None
    limit: Annotated[int, Field(ge=1, le=100)] = 20


class Changes(Body):
    add_labels: Labels | None = None
    remove_labels: Labels | None = None
    is_read: bool | None = None


class BatchChanges(Changes):
    ids: Ids


class BatchGet(Body):
    ids: Ids
    include_held: bool = False
    include_unscreened: bool = False


def download(content: bytes, filename: str, media_type: str) -> Response:
    """A stranger's file: saved, and never rendered or run in our origin."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Content-Type": media_type
        if media_type.isascii() and media_type.isprintable()
        else "application/octet-stream",
    }
    return Response(content, headers=headers)


async def _list(call: Call, inbox_id: str | None, q: Listing) -> Listed:
    only = messages.matching(
        labels=commas(q.labels),
        direction=q.direction,
        is_read=q.is_read,
        status=q.status,
        channel=q.channel,
        type=q.type,
        screening=q.screening,
        promotions=q.promotions,
        include_blocked=q.include_blocked,
    )
    return await messages.page(
        call.room,
        call.actor,
        inbox_id,
        only,
        cursor=q.cursor,
        limit=q.limit,
        summary=q.view == "summary",
        include_held=q.include_held,
    )


@routes.add("GET /v1/messages/{message_id}")
async def get(call: Call, message_id: str, include_held: bool = False) -> shapes.Message:
    return await messages.get(call.room, call.actor, message_id, include_held=include_held)


@routes.add("GET /v1/inboxes/{inbox_id}/messages")
async def page(call: Call, inbox_id: str, q: Annotated[Listing, Query()]) -> Listed:
    """Newest first. `view=summary` leaves out bodies and headers."""
    return await _list(call, inbox_id, q)


@routes.add("GET /v1/inboxes/{inbox_id}/messages/wait")
async def wait(
    call: Call,
    inbox_id: str,
    timeout: Seconds = 30,
    since: Moment | None = None,
    sender: Sender = None,
    subject: str | None = None,
    direction: Direction = "inbound",
    channel: Channel | None = None,
    type: Type | None = None,
    include_held: bool = False,
) -> shapes.Data[shapes.Message | None]:
    """The oldest match created after `since` (default: now). `data` is null on a timeout."""
    found = await waits.wait(
        call.room,
        call.actor,
        inbox_id,
        messages.matching(direction=direction, channel=channel, type=type),
        since=micros(since),
        seconds=timeout,
        sender=sender,
        subject=subject,
        include_held=include_held,
    )
    return {"data": found}


@routes.add("GET /v1/inboxes/{inbox_id}/verification")
async def verification(
    call: Call,
    inbox_id: str,
    timeout: Seconds = 30,
    since: Moment | None = None,
    sender: Sender = None,
    include_unauthenticated: bool = False,
) -> shapes.Data[shapes.VerificationResult | None]:
    """The newest code or link created after `since` (default: now)."""
    found = await waits.verification(
        call.room,
        call.actor,
        inbox_id,
        since=micros(since),
        seconds=timeout,
        sender=sender,
        include_unauthenticated=include_unauthenticated,
    )
    return {"data": found}


@routes.add("GET /v1/messages")
async def page_all(call: Call, q: Annotated[Listing, Query()]) -> Listed:
    return await _list(call, None, q)


@routes.add("GET /v1/search")
async def find(
    call: Call,
    q: Annotated[str, Query(min_length=1, max_length=1000)],
    inbox_id: str | None = None,
    channel: Channel | None = None,
    type: Type | None = None,
    cursor: str | None = None,
    limit: Limit = 20,
) -> shapes.Paged[shapes.SearchResult]:
    """Understands words, "quoted phrases", `-word` and `or`."""
    return await search.search(
        call.room, call.actor, q, inbox_id, channel=channel, type=type, cursor=cursor, limit=limit
    )


@routes.add("PATCH /v1/messages/{message_id}")
async def update(call: Call, message_id: str, body: Changes) -> shapes.Message:
    return await messages.update(call.room, call.actor, message_id, **body.given())


@routes.add("POST /v1/messages/batch-get")
async def batch_get(call: Call, body: BatchGet) -> shapes.Batch:
    return await messages.get_many(call.room, call.actor, body.ids, body.include_held)


@routes.add("POST /v1/messages/batch-update")
async def batch_update(call: Call, body: BatchChanges) -> shapes.Batch:
    return await messages.update_many(call.room, call.actor, **body.given())


@routes.add("POST /v1/messages/{message_id}/release")
async def release(call: Call, message_id: str) -> shapes.Message:
    return await messages.release(call.room, call.actor, message_id)


@routes.add("GET /v1/messages/{message_id}/raw", **binary("message/rfc822"))
async def raw(call: Call, message_id: str, include_held: bool = False) -> Response:
    content = await messages.raw(call.room, call.actor, message_id, include_held)
    return download(content, f"{message_id}.eml", "message/rfc822")


@routes.add("GET /v1/attachments/{attachment_id}", **binary("*/*"))
async def attachment(call: Call, attachment_id: str, include_held: bool = False) -> Response:
    file = await attachments.download(call.room, call.actor, attachment_id, include_held)
    return download(file.content, file.filename, file.content_type)


@routes.add("GET /v1/messages/{message_id}/attachments/{attachment_id}/text")
async def attachment_text(
    call: Call,
    message_id: str,
    attachment_id: str,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    max_chars: Annotated[int, Query(ge=1, le=1_000_000)] = 50_000,
    include_held: bool = False,
) -> shapes.AttachmentText:
    if not attachment_id.startswith(f"{message_id}_"):
        raise not_found("attachment")
    return await attachments.text(
        call.room,
        call.actor,
        attachment_id,
        offset=offset,
        max_chars=max_chars,
        include_held=include_held,
    )
