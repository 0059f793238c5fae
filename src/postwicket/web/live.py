"""Tells an open page that something changed. The page then asks for itself again."""

import asyncio
from collections.abc import AsyncIterator

from starlette.responses import Response, StreamingResponse

from postwicket.errors import Error
from postwicket.mailroom import sessions
from postwicket.store.signals import sleep
from postwicket.web.visit import Pages, Visit

pages = Pages()
GAP_SECONDS = 0.5  # However busy the server, a page hears of it this often at most.
IDLE_SECONDS = 25  # Proxies close a connection that stays silent.


async def _changes(visit: Visit) -> AsyncIterator[str]:
    signals, changed = visit.room.db.signals, True  # It may have, since the page was rendered.
    only = visit.actor.scope.inbox_id
    with signals.subscribe(
        "review", f"inbox:{only}" if only else "events", f"key:{visit.actor.id}"
    ) as woken:
        while not signals.closed:
            woken.clear()
            try:
                await sessions.actor_for(visit.room, visit.secret)
            except Error as error:
                if error.status == 401:
                    yield "data: ended\n\n"
                return
            yield "data: changed\n\n" if changed else ":\n\n"
            await asyncio.sleep(GAP_SECONDS)
            changed = await sleep(woken, IDLE_SECONDS)


@pages.add("GET /live")
async def live(visit: Visit) -> Response:
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_changes(visit), media_type="text/event-stream", headers=headers)
