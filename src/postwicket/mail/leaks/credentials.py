"""Private keys and well-known token shapes, from data/leaks_credentials.txt."""

from collections.abc import Iterable
from functools import cache

import re2

from postwicket.mail import wordlists


@cache
def _shapes() -> tuple[re2.Set, list[str]]:
    source = wordlists.text("leaks_credentials.txt")
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Files that are not text are searched too.
    shapes, names = re2.Set.SearchSet(options), []
    for line in source.splitlines():
        if not line.startswith("#"):
            name, pattern = line.split("\t")
            shapes.Add(pattern.encode())
            names.append(name)
    shapes.Compile()
    return shapes, names


def credentials_in(contents: Iterable[bytes]) -> list[str]:
    """The name of each kind of credential found, once."""
    shapes, names = _shapes()
    return sorted({names[index] for content in contents for index in shapes.Match(content) or ()})
