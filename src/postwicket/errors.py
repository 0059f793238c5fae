"""The one error type: a code for programs, a status for HTTP and a sentence safe to show."""

from typing import Any


class Error(Exception):
    """A refusal or failure. `message` names the cause and the next step, and holds no secret."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.details = details

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it can be raised in a worker process."""
        return type(self), (self.status, self.code, self.message), {"details": self.details}

    @property
    def temporary(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status == 429 or self.status >= 500


def invalid(message: str, code: str = "invalid_request") -> Error:
    return Error(400, code, message)


def not_found(what: str) -> Error:
    return Error(404, "not_found", f"No such {what}.")
