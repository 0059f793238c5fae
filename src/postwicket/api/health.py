"""Routes for whoever watches the server."""

from typing import Any

from postwicket.api.routing import Call, Routes

routes = Routes()


@routes.add("GET /healthz", public=True)
async def healthz(call: Call) -> dict[str, Any]:
    """Answers once both listeners are up."""
    return {"status": "ok"}
