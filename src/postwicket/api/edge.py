"""What every HTTP request passes before it is routed."""

from starlette.types import ASGIApp, Receive, Scope, Send

from postwicket.api.failures import error_response
from postwicket.errors import invalid
from postwicket.settings import Settings


class Edge:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and ("\0" in scope["path"] or b"%00" in scope["query_string"]):
            refusal = error_response(invalid("A URL cannot hold the character U+0000."))
            return await refusal(scope, receive, send)
        return await self._app(scope, receive, send)
