"""The tools for agent frameworks. This runs in your process, and loads nothing of the server."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from postwicket.integrations.toolkit import Toolkit

__all__ = ["Toolkit"]


def __getattr__(name: str) -> Any:
    # pytest imports this package for the plugin in every run, which must cost nothing.
    if name != "Toolkit":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from postwicket.integrations.toolkit import Toolkit

    return Toolkit
