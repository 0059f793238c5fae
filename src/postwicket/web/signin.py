"""Signing in and out."""

from starlette.responses import HTMLResponse, Response

from postwicket.clock import SECOND
from postwicket.errors import Error
from postwicket.hosts import is_loopback
from postwicket.mailroom import keys, sessions
from postwicket.mailroom.room import Mailroom
from postwicket.web.rendering import render
from postwicket.web.visit import Pages, Visit

pages = Pages()


async def link(room: Mailroom) -> str:
    """A one-time link that signs in as the owner."""
    return await sessions.new_link(room, keys.OWNER)


@pages.add("GET /signin", public=True)
async def form(visit: Visit) -> Response:
    """Opening a link leaves it unused, as a chat's preview or a link scanner opens it first.

    Neither can reach a loopback address, so there the page presses its own button.
    """
    values = {"link": visit.asked("link"), "next": visit.asked("next") or "/"}
    at_once = is_loopback(visit.url.hostname or "")
    return HTMLResponse(render("signin.html", at_once=at_once, **values))


@pages.add("POST /signin", public=True)
async def sign_in(visit: Visit) -> Response:
    if token := visit.field("link"):
        try:
            secret = await sessions.start_with_link(visit.room, token)
        except Error as error:
            try:  # The same link, opened again in the browser that it signed in.
                await sessions.actor_for(visit.room, visit.secret)
            except Error:
                raise error from None
            return visit.back()
    else:
        secret = await sessions.start_with_key(visit.room, visit.field("key"))
    response = visit.back()
    visit.set_cookie(response, visit.cookie_name, secret, sessions.LIFE["session"] // SECOND)
    return response


@pages.add("POST /signout")
async def sign_out(visit: Visit) -> Response:
    await sessions.end(visit.room, visit.actor, visit.secret)
    response = visit.go("/signin")
    response.delete_cookie(visit.cookie_name)
    return response
