"""The page's routes."""

from starlette.responses import Response

from postwicket.errors import not_found
from postwicket.web import activity, decisions, frames, live, mail, queue, signin
from postwicket.web.rendering import asset
from postwicket.web.settings import alerts, inboxes, keys, safety, triage
from postwicket.web.visit import Pages, Visit

pages = Pages()
AREAS = (
    queue,
    decisions,
    live,
    mail,
    frames,
    activity,
    signin,
    inboxes,
    keys,
    triage,
    alerts,
    safety,
)
_ASSETS = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}


@pages.add("GET /static/{name}", public=True)
async def static(visit: Visit, name: str) -> Response:
    if name not in _ASSETS:
        raise not_found("file")
    keep = {"Cache-Control": "max-age=31536000, immutable"}  # Its URL changes with its content.
    return Response(asset(name), media_type=_ASSETS[name], headers=keep)


ROUTES = [*pages.routes, *(route for area in AREAS for route in area.pages.routes)]
