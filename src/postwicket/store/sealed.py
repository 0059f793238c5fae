"""Finds encrypted credentials. Every table keeps its own in a column named `sealed`."""

import sqlalchemy as sa

from postwicket.store import schema
from postwicket.store.conn import Conn


def sample(conn: Conn) -> str | None:
    """Any one of them, to try a secret on."""
    for table in schema.tables().sorted_tables:
        if (column := table.c.get("sealed")) is not None and (
            found := conn.scalar(sa.select(column).where(column != "").limit(1))
        ):
            return str(found)
    return None
