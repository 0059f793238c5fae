"""Builds the HTTP application from each area's routes."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from postwicket.api import (
    dev,
    drafts,
    failures,
    health,
    inboxes,
    keys,
    lists,
    messages,
    review,
    sending,
    threads,
)
from postwicket.api.routing import Spec
from postwicket.areas import exported
from postwicket.mailroom.room import Mailroom

# Routes are tried in order, so the busiest come first.
AREAS = (messages, sending, inboxes, threads, drafts, keys, lists, review, health)


def specs(dev_mode: bool) -> list[Spec]:
    areas = (*AREAS, dev) if dev_mode else AREAS
    known = [area.routes for area in areas]
    known += [r for r in exported("api", "routes") if r not in known and r is not dev.routes]
    return [spec for routes in known for spec in routes.specs]


@cache
def openapi(dev_mode: bool) -> dict[str, Any]:
    routes = [spec.route(documented=True) for spec in specs(dev_mode)]
    document = get_openapi(title="Postwicket", version=version("postwicket"), routes=routes)
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document


def build(room: Mailroom) -> FastAPI:
    app = FastAPI(
        routes=[spec.route() for spec in specs(room.settings.dev)],
        exception_handlers=failures.HANDLERS,
        redirect_slashes=False,  # Clients take a redirect for an error.
        docs_url=None,  # These two load scripts from elsewhere.
        redoc_url=None,
    )
    app.state.room = room
    app.openapi = lambda: openapi(room.settings.dev)  # type: ignore[method-assign]
    return app
