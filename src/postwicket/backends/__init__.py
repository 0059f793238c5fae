"""Outbound transports behind one contract. They work without the server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from postwicket.backends.contract import (
    BeforeHandover,
    Delivery,
    EmailBackend,
    EmailPayload,
    InMemoryEmailBackend,
    Outcome,
    Transport,
)
from postwicket.backends.urls import backend_from_url

if TYPE_CHECKING:
    from postwicket.backends.resend import ResendBackend
    from postwicket.backends.smtp import SMTPBackend

__all__ = [
    "BeforeHandover",
    "Delivery",
    "EmailBackend",
    "EmailPayload",
    "InMemoryEmailBackend",
    "Outcome",
    "ResendBackend",
    "SMTPBackend",
    "Transport",
    "backend_from_url",
]

_LOADED_ON_USE = {"SMTPBackend": "smtp", "ResendBackend": "resend"}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LOADED_ON_USE[name]}"), name)
