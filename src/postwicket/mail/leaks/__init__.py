"""What a send would give away: credentials, and one-time codes or links that were received."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from postwicket.mail.leaks import views
from postwicket.mail.leaks.credentials import credentials_in
from postwicket.mail.leaks.secrets import carried
from postwicket.mail.records import File

__all__ = ["Outgoing"]

_MARKUP = re.compile(r"</[A-Za-z]|&#")


@dataclass(slots=True, repr=False)
class Outgoing:
    """Everything that a send carries, prepared once for the gate's questions."""

    _texts: list[str] = field(default_factory=list)
    _binaries: list[bytes] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        subject: str,
        text: str | None,
        html: str | None,
        files: Sequence[File],
        extra: Sequence[str] = (),
    ) -> "Outgoing":
        """Read a send. `extra` is whatever else reaches a recipient, such as data and names."""
        outgoing = cls()
        outgoing._add([subject, text or "", *extra], html, files)
        return outgoing

    def credentials(self) -> list[str]:
        """The kinds of private key and token that it carries, by name only."""
        texts = (text.encode(errors="replace") for text in self._texts)
        return credentials_in([*texts, *self._binaries])

    def carried(self, secrets: Collection[str]) -> set[str]:
        """Those of the one-time codes and links that it carries."""
        return carried(self._texts, frozenset(secrets)) if secrets else set()

    def _add(self, texts: list[str], html: str | None, files: Sequence[File]) -> None:
        self._texts += views.of_text("\n\n".join([*texts, *(file.filename for file in files)]))
        if html:
            self._texts += views.of_html(html)
        for file in files:
            text = views.as_text(file.content)
            if text is None:
                self._binaries.append(file.content)
            else:
                self._texts += views.of_html(text) if _MARKUP.search(text) else views.of_text(text)
