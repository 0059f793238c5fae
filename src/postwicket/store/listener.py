"""Hears other nodes' commits through PostgreSQL's LISTEN."""

import asyncio
import logging
import threading
from typing import Any

import sqlalchemy as sa

from postwicket.store.signals import Signals
from postwicket.store.writer import CHANNEL

log = logging.getLogger(__name__)


class Listener:
    def __init__(
        self, engine: sa.Engine, loop: asyncio.AbstractEventLoop, signals: Signals
    ) -> None:
        self._engine = engine
        self._loop = loop
        self._signals = signals
        self._stopped = threading.Event()
        self._lost = False
        threading.Thread(target=self._run, name="listen", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._listen()
            except Exception as error:
                if not (self._lost or self._stopped.is_set()):
                    log.warning("Lost PostgreSQL's wake-ups (%s).", type(error).__name__)
                self._stopped.wait(0.5 if self._lost else 0.05)
                self._lost = True

    def _listen(self) -> None:
        with self._engine.connect() as sql:
            driver: Any = sql.connection.driver_connection
            driver.execute(f"LISTEN {CHANNEL}")
            if self._lost:
                log.info("PostgreSQL's wake-ups are back.")
            self._lost = False
            # Whatever was committed while we were not listening is found by looking again.
            self._loop.call_soon_threadsafe(self._signals.wake)
            while not self._stopped.is_set():
                for note in driver.notifies(timeout=5):
                    self._loop.call_soon_threadsafe(self._signals.wake, [note.payload])
                driver.execute("SELECT 1")  # A dead peer is silent too.
