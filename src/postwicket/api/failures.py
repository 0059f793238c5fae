"""One error shape for everything that can go wrong in a request."""

import logging
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from postwicket.api.routing import json_response
from postwicket.errors import Error
from postwicket.mailroom.runner import describe

log = logging.getLogger(__name__)
_CODES = {404: "not_found", 405: "method_not_allowed", 413: "request_too_large"}


def error_response(error: Error) -> Response:
    body: dict[str, Any] = {"code": error.code, "message": error.message}
    if error.details:
        body["details"] = error.details
    response = json_response({"error": body}, error.status)
    if error.status in (429, 503):
        response.headers["Retry-After"] = str(error.details.get("retry_after_seconds", 5))
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _invalid(error: RequestValidationError) -> Error:
    """Names the field and the rule. The value is left out: it may be a secret."""
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"][1:]) or "The body"
    reason = "this field is not known" if first["type"] == "extra_forbidden" else first["msg"]
    code = "invalid_send_at" if place == "send_at" else "invalid_request"
    return Error(400, code, f"{place[:200]}: {reason}.")


async def answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and isinstance(error.__cause__, Error):
        error = error.__cause__  # FastAPI wraps what is raised while it reads the body.
    if isinstance(error, Error):
        return error_response(error)
    if isinstance(error, RequestValidationError):
        return error_response(_invalid(error))
    if isinstance(error, HTTPException):
        code = _CODES.get(error.status_code, "invalid_request")
        response = error_response(Error(error.status_code, code, f"{error.detail}."))
        response.headers.update(error.headers or {})
        return response
    log.error("A request failed: %s", describe(error))
    return error_response(
        Error(500, "internal_error", "Something went wrong. See the server's log.")
    )


HANDLERS: dict[Any, Any] = dict.fromkeys(
    (Error, RequestValidationError, HTTPException, Exception), answer
)
