"""The first format."""

from alembic import op

from postwicket.store import schema, search

revision = "0001"
down_revision = None


def upgrade() -> None:
    sql = op.get_bind()
    schema.tables().create_all(sql, checkfirst=False)
    op.execute("INSERT INTO counter VALUES (0)")
    for name in ("message_search", "knowledge_search"):
        for statement in search.ddl(name, sql.dialect.name == "postgresql"):
            op.execute(statement)
