"""A store with a little of everything in it, and ways to look at a store from outside."""

import sqlite3
from contextlib import closing

from postwicket import settings
from postwicket.store import schema
from postwicket.store.snapshot import snapshot
from rigs.server import ORDERS, mail

SECRET = "the secret of every node"


def furnish(pw):
    """Fill a `--dev` server, and return its inbox once no work is left to do."""
    box = pw.inbox(username="desk", metadata={"team": "Zürich"})
    here = f"/v1/inboxes/{box['id']}"
    hook = pw.call("POST", "/v1/webhooks", {"url": f"{pw.url}/hook", "events": ["draft.failed"]})
    pw.call("PATCH", f"/v1/webhooks/{hook['id']}", {"enabled": False})
    pw.call("POST", "/v1/knowledge", {"title": "Hours", "body": "The workshop opens at nine."})
    pw.call("POST", "/v1/lists", {"direction": "receive", "kind": "block", "pattern": "spam.test"})

    question = pw.deliver(box, "Is the harpsichord tuned?", subject="Tuning")
    pw.deliver(box, "来週の会議は東京で行います。", subject="会議")
    pw.deliver(box, "Your verification code is 481516.", subject="Confirm your address")
    pw.deliver(box, ORDERS)
    pw.call("POST", f"/v1/messages/{pw.deliver(box, ORDERS)['id']}/release")
    pw.deliver(box, "Buy now.", sender="ads@spam.test")
    pw.deliver(
        box, raw=mail(box["address"], files=[("a.bin", "application/zip", bytes(range(256)))])
    )
    pw.call("PATCH", f"/v1/messages/{question['id']}", {"add_labels": ["music"]})
    pw.call("PATCH", f"/v1/threads/{question['thread_id']}", {"add_labels": ["open"]})
    pw.call("POST", f"{here}/messages/claim", {"since": box["created_at"], "limit": 1})

    note = {"to": pw.inbox(username="other")["address"], "subject": "Note", "text": "From us."}
    sent = pw.call("POST", f"{here}/messages/send", note, headers={"Idempotency-Key": "one"})
    pw.message_when(sent["id"], lambda message: message["status"] == "delivered")
    file = {"filename": "a.txt", "content_type": "text/plain", "content_base64": "aGk="}
    pw.call("POST", f"{here}/drafts", note | {"attachments": [file]})
    return box


def found(pw, words, path="/v1/search"):
    return pw.call("GET", path, q=words)["data"]


def settings_of(pw):
    return settings.load(data=pw.data, database_url=pw.options.get("database_url"))


def dump(chosen):
    """Every row of every table."""
    with snapshot(chosen) as conn:
        tables = schema.tables().sorted_tables
        return {t.name: sorted(map(tuple, conn.rows(t.select())), key=repr) for t in tables}


def tamper(folder, script):
    with closing(sqlite3.connect(folder / "postwicket.db")) as db:
        db.executescript(script)


def stored_bytes(folder):
    """The database and its log, but for the shared memory that any reader writes to."""
    files = [*folder.glob("*.db"), *folder.glob("*.db-wal")]
    return {file.name: file.read_bytes() for file in files}
