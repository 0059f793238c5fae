"""A real PostgreSQL on loopback, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

from rigs.programs import free_port, need


class Postgres:
    def __init__(self, durable=False):
        self.bin = Path(need("initdb", "apt-get install postgresql")).parent
        self.folder = Path(tempfile.mkdtemp(prefix="postwicket-pg-"))
        self.port = free_port()
        self.durable = durable
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-A", "trust", "-U", "test", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 300"
        options += "" if self.durable else " -F"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def new_database(self):
        """Return the URL of an empty database."""
        import psycopg

        name, server = f"t{uuid.uuid4().hex}", f"postgresql://test@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
