"""What every use case works with."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from postwicket.backends import EmailBackend
from postwicket.mailroom.secrets import RecentSecrets
from postwicket.settings import Settings
from postwicket.store.db import Database

if TYPE_CHECKING:
    from postwicket.mailroom.vault import Vault


@dataclass
class Mailroom:
    settings: Settings
    db: Database
    backend: EmailBackend | None = None
    # Each connected mailbox's own way out, by inbox id, kept for its open connections.
    mailbox_backends: dict[str, EmailBackend] = field(default_factory=dict)
    secrets: RecentSecrets = field(default_factory=RecentSecrets)

    def now(self) -> int:
        return self.db.clock()

    @cached_property
    def vault(self) -> "Vault":
        from postwicket.mailroom.vault import open_vault

        return open_vault(self.settings)

    async def close(self) -> None:
        for backend in (self.backend, *self.mailbox_backends.values()):
            if backend:
                await backend.close()
