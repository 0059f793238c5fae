"""Reads the word lists in data/."""

import tomllib
from importlib.resources import files
from typing import Any

import re2


def text(filename: str) -> str:
    return (files("postwicket.mail") / "data" / filename).read_text("utf-8")


def table(name: str) -> dict[str, Any]:
    """The contents of data/NAME.toml."""
    return tomllib.loads(text(f"{name}.toml"))


def load(name: str) -> dict[str, str]:
    """Each list of data/NAME.toml as one regular expression that matches any of its entries."""
    return {key: f"(?:{'|'.join(entries)})" for key, entries in table(name).items()}


def detector(*patterns: str) -> Any:
    """Its Match(bytes) says whether any pattern occurs, in a fraction of the time of a search."""
    found = re2.Set.SearchSet()
    for pattern in patterns:
        found.Add(pattern.encode())
    found.Compile()
    return found
