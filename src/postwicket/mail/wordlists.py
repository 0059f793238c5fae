"""Patterns built from the word lists in data/."""

import tomllib
from importlib.resources import files


def load(name: str) -> dict[str, str]:
    """Each list of data/NAME.toml as one regular expression that matches any of its entries."""
    lists = tomllib.loads(files(__package__).joinpath(f"data/{name}.toml").read_text("utf-8"))
    return {key: f"(?:{'|'.join(entries)})" for key, entries in lists.items()}
