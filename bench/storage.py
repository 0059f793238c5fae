"""What a message costs in bytes, and the CPU time of the commands that work on a whole store.

python -m bench.storage [--mails 5000]
"""

import argparse
import asyncio
import resource
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import mailload
from postwicket.store import gauges
from postwicket.store.snapshot import snapshot
from rigs.postgres import Postgres
from rigs.server import Process
from rigs.stores import settings_of

SIZES = {
    False: "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1",
    True: "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables",
}


def sizes(pw):
    """Bytes, with their indexes."""
    parts = dict.fromkeys(("raws", "bodies", "message_search", "events"), 0)
    with snapshot(settings_of(pw)) as conn:
        for table, size in conn.driver.execute(SIZES[conn.postgres]):
            for name in parts:
                parts[name] += size * table.startswith(name)
        return parts | {"all": gauges.stored_bytes(conn)}


def cpu_seconds(pw, *arguments, **env):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    pw.cli(*arguments, env={f"POSTWICKET_{k.upper()}": str(v) for k, v in env.items()})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(pw, folder, count, empty_store):
    box, copy, empty = pw.inbox()["address"], pw.inbox()["address"], sizes(pw)
    mail = mailload.generate(count, [box])
    asyncio.run(mailload.send("127.0.0.1", pw.smtp_port, mail, 8))
    each = {name: (size - empty[name]) // count for name, size in sizes(pw).items()}
    print(f"  Bytes for a mail of {sum(len(raw) for _, raw in mail) // count:,}: {each}")
    for arguments, env in (
        (("verify",), {}),
        (("backup", folder / "backup"), {}),
        (("restore", folder / "backup"), {"data": folder / "new"} | empty_store),
        (("export", "mbox", box, folder / "box.mbox"), {}),
        (("import", copy, folder / "box.mbox"), {}),
    ):
        print(f"  {arguments[0]}: {cpu_seconds(pw, *arguments, **env):.1f} s of CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=5000)
    count = parser.parse_args().mails
    with Postgres() as postgres:
        stores = {"SQLite": dict, "PostgreSQL": lambda: {"database_url": postgres.new_database()}}
        for name, new_store in stores.items():
            with ExitStack() as stack:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                pw = Process(folder / "data", **new_store())
                stack.callback(pw.stop)
                print(name)
                measure(pw, folder, count, new_store())


if __name__ == "__main__":
    main()
