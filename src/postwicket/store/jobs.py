"""The job table: all later work, with a due time, a lease and a count of attempts."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from postwicket.clock import SECOND
from postwicket.store.conn import Conn
from postwicket.store.prepared import Prepared
from postwicket.store.rows import Rows

LEASE = 30 * SECOND
PARKED = 2**62  # The due time of a job that waits for `unpark`.


@dataclass(slots=True)
class Job:
    id: int
    kind: str
    ref: str  # The id of what it is about.
    due_at: int  # While it is leased, when the lease ends.
    lane: str = ""  # Jobs that would be slow together, such as those for one receiver.
    payload: dict[str, Any] | None = None
    attempts: int = 0
    lease: int | None = None


jobs = Rows(
    Job,
    "jobs",
    "id",
    sa.Index("jobs_due", "kind", "due_at", "lane"),
    sa.Index("jobs_ref", "ref"),
)
_c = jobs.c
_OPEN = (_c.kind == sa.bindparam("kind"), _c.lane.not_in(sa.bindparam("full", expanding=True)))
_DUE = Prepared(
    jobs.select.where(*_OPEN, _c.due_at <= sa.bindparam("now"))
    .order_by(_c.due_at)
    .limit(sa.bindparam("limit"))
    .with_for_update(skip_locked=True)
)
_NEXT = Prepared(sa.select(_c.due_at).where(*_OPEN).order_by(_c.due_at).limit(1))
_THESE = jobs.table.update().where(_c.id.in_(sa.bindparam("ids", expanding=True)))
_TAKE = Prepared(_THESE.values(attempts=_c.attempts + 1))
_RENEW = Prepared(_THESE.where(_c.lease.in_(sa.bindparam("leases", expanding=True))))
_MINE = Prepared(
    jobs.table.update().where(_c.id == sa.bindparam("job"), _c.lease == sa.bindparam("held"))
)


def new(
    conn: Conn,
    kind: str,
    ref: str,
    *,
    due_at: int | None = None,
    lane: str = "",
    payload: dict[str, Any] | None = None,
) -> Job:
    """A job to pass to `add`."""
    return Job(conn.stamp(), kind, ref, conn.now if due_at is None else due_at, lane, payload)


def add(conn: Conn, *added: Job) -> None:
    jobs.add(conn, added)
    for job in added:
        conn.signal(f"jobs:{job.kind}")


def cancel(conn: Conn, kind: str, ref: str) -> None:
    jobs.delete(conn, ref=ref, kind=kind)


def next_due(conn: Conn, kind: str, full_lanes: Collection[str]) -> int | None:
    due: int | None = conn.scalar(_NEXT, kind=kind, full=list(full_lanes))
    return due


def take(conn: Conn, kind: str, limit: int, busy: Mapping[str, int], per_lane: int) -> list[Job]:
    """Lease due jobs, oldest first, leaving no lane with more than `per_lane` running."""
    running = Counter(busy)
    full = [lane for lane, count in running.items() if count >= per_lane]
    lease, taken = random.getrandbits(62), []
    for job in jobs.fetch(
        conn, _DUE, kind=kind, full=full, now=conn.now, limit=min(limit, per_lane)
    ):
        if running[job.lane] < per_lane:
            running[job.lane] += 1
            job.lease, job.attempts = lease, job.attempts + 1
            taken.append(job)
    if taken:
        conn.run(_TAKE, ids=[job.id for job in taken], lease=lease, due_at=conn.now + LEASE)
    return taken


def renew(conn: Conn, held: Sequence[Job]) -> None:
    ids, leases = [job.id for job in held], [job.lease for job in held if job.lease]
    conn.run(_RENEW, ids=ids, leases=leases, due_at=conn.now + LEASE)


def holds(conn: Conn, job: Job) -> bool:
    """Whether the job is still ours. If so, it stays ours for a whole lease."""
    return bool(conn.run(_MINE, job=job.id, held=job.lease, due_at=conn.now + LEASE))


def finish(conn: Conn, job: Job) -> bool:
    """Call in the write that records the job's effect. False: it is no longer ours, so stop."""
    return bool(jobs.delete(conn, id=job.id, lease=job.lease))


def postpone(conn: Conn, job: Job, due_at: int) -> bool:
    """Give the job back, to run again at `due_at`."""
    conn.signal(f"jobs:{job.kind}")
    return bool(conn.run(_MINE, job=job.id, held=job.lease, due_at=due_at, lease=None))


def release_all(conn: Conn) -> None:
    """For a store that has one server: at its start, every lease is a dead process's."""
    conn.run(jobs.table.update().where(_c.lease.is_not(None)), lease=None, due_at=conn.now)


def unpark(conn: Conn, *kinds: str) -> None:
    parked = (_c.kind.in_(kinds), _c.due_at == PARKED)
    conn.run(jobs.table.update().where(*parked), due_at=conn.now)
    for kind in kinds:
        conn.signal(f"jobs:{kind}")


def hurry(conn: Conn, kind: str) -> None:
    """Make every waiting job of a kind due, so that each works out its time afresh."""
    conn.run(jobs.table.update().where(_c.kind == kind, _c.lease.is_(None)), due_at=conn.now)
    conn.signal(f"jobs:{kind}")
