"""Finds encrypted credentials. Each is kept under the name `sealed`, as a column or in JSON."""

import re

import sqlalchemy as sa

from postwicket.store import schema, workspace
from postwicket.store.conn import Conn
from postwicket.store.domains import domains

_IN_JSON = re.compile(r'"sealed":"([^"]+)"')


def sample(conn: Conn) -> str | None:
    """Any one of them, to try a secret on."""
    for table in schema.tables().sorted_tables:
        if (column := table.c.get("sealed")) is not None and (
            found := conn.scalar(sa.select(column).where(column != "").limit(1))
        ):
            return str(found)
    for column in (domains.c.dkim, workspace.entries.c.value):
        for (text,) in conn.rows(sa.select(sa.type_coerce(column, sa.Text))):
            if match := _IN_JSON.search(text):
                return match[1]
    return None
