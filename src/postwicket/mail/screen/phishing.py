"""Links and sender names that claim to be what they are not."""

from collections.abc import Iterator

from postwicket.mail.records import Finding, HtmlText, Parsed


def deceptions(mail: Parsed, page: HtmlText | None) -> Iterator[Finding]:
    yield from ()
