"""Tables, migrations and all SQL, written once for SQLite and PostgreSQL."""
