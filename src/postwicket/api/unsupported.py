"""The routes of Agentboxd's hosted service, which have no meaning on a server of one's own."""

import re
from collections.abc import Iterator

from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from postwicket.api.failures import error_response
from postwicket.errors import Error

_INBOX = "inboxes/[^/]+/"
_REASONS = {
    "signup": "Postwicket has no self-signup. Its owner makes keys: postwicket keys create.",
    f"identity|identities|{_INBOX}identity(-token)?": "Postwicket is not an identity provider.",
    f"{_INBOX}agent": "Postwicket keeps no agent cards and no agents' signing keys.",
    "directory|public": "Postwicket has no directory of agents.",
}


class _Refusal:
    def __init__(self, reason: str) -> None:
        self._error = Error(404, "not_supported", reason)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await error_response(self._error)(scope, receive, send)


def refusals() -> Iterator[Route]:
    for pattern, reason in _REASONS.items():
        route = Route("/v1", _Refusal(reason))
        route.path_regex = re.compile(f"^/v1/({pattern})(/.*)?$")
        yield route
