import asyncio
from contextlib import AsyncExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postwicket import settings
from postwicket.clock import MINUTE, system_clock
from postwicket.errors import Error
from postwicket.store import jobs, workspace
from postwicket.store.db import Database
from postwicket.store.engines import open_engine
from postwicket.store.search import Entry, message_index, parse_query, searchable


@pytest.fixture
def with_db(tmp_path, new_store):
    """Runs `scenario(db, …)` with that many handles on one store, as separate nodes have."""
    chosen = settings.load(data=tmp_path, **new_store())

    def run(scenario, nodes=1, clock=system_clock):
        async def main():
            async with AsyncExitStack() as stack:
                opened = [Database(open_engine(chosen), clock) for _ in range(nodes)]
                return await scenario(*[await stack.enter_async_context(db) for db in opened])

        return asyncio.run(main())

    return run


def count_up(conn):
    n = (workspace.get(conn, "n") or {"n": 0})["n"] + 1
    workspace.put(conn, "n", {"n": n})
    return n, conn.stamp()


def test_parallel_writers_take_turns_and_stamps_follow_commit_order(with_db):
    async def scenario(*nodes):
        async def writer(db):
            return [await db.write(count_up) for _ in range(10)]

        return await asyncio.gather(*(writer(db) for db in nodes for _ in range(5)))

    results = sorted(pair for writer in with_db(scenario, nodes=3) for pair in writer)
    assert [n for n, _ in results] == list(range(1, 151))
    assert [stamp for _, stamp in results] == sorted({stamp for _, stamp in results})


def test_stamps_keep_rising_when_the_clock_goes_back(with_db):
    first = with_db(lambda db: db.write(count_up))[1]
    assert with_db(lambda db: db.write(count_up), clock=lambda: 5)[1] == first + 1


def test_a_failed_item_is_undone_and_spares_its_neighbours(with_db):
    def put_all(conn, names):
        for name in names:
            workspace.put(conn, name, {"kept": True})
            if name == "7":
                raise ValueError(name)
        return names

    async def scenario(db):
        writes = [db.write_batched(put_all, str(n)) for n in range(20)]
        results = await asyncio.gather(*writes, return_exceptions=True)
        return results, {entry.name for entry in await db.read(workspace.entries.all)}

    results, stored = with_db(scenario)
    assert isinstance(results.pop(7), ValueError)
    assert stored == set(results) == {str(n) for n in range(20)} - {"7"}


def test_a_job_has_one_holder_until_its_lease_runs_out(with_db):
    skew = [0]

    async def scenario(a, b):
        await a.write(
            lambda conn: jobs.add(conn, *(jobs.new(conn, "k", str(n)) for n in range(40)))
        )
        takes = await asyncio.gather(*(db.lease(jobs.take, "k", 10, {}, 99) for db in (a, b) * 3))
        taken = [job for take in takes for job in take]
        assert sorted(int(job.ref) for job in taken) == list(range(40))
        skew[0] = MINUTE
        again = await b.lease(jobs.take, "k", 99, {}, 99)
        assert {job.attempts for job in again} == {2}
        assert not await a.write(jobs.finish, taken[0])
        assert await b.write(jobs.finish, again[0])

    with_db(scenario, nodes=2, clock=lambda: system_clock() + skew[0])


def test_a_full_lane_does_not_hold_up_another(with_db):
    async def scenario(db):
        lanes = ["slow"] * 30 + ["quick"]
        await db.write(
            lambda conn: jobs.add(conn, *(jobs.new(conn, "k", "r", lane=n) for n in lanes))
        )
        return await db.lease(jobs.take, "k", 5, {"slow": 2}, 2)

    assert [job.lane for job in with_db(scenario)] == ["quick"]


TEXTS = {
    1: "来週の会議は東京で行います。",
    2: "请查收附件中的发票，谢谢",
    3: "The quick brown fox pays the Café invoice INV-2041",
    4: "A brown dog and a quick cat: Привет, МИР",
    5: "ｶﾀｶﾅ 회의는 내일입니다 write to dana@example.org",
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("会議", {1}),
        ("東京 会議", {1}),
        ("京東", set()),
        ("发票", {2}),
        ("회의", {5}),
        ("カタカナ", {5}),
        ("QUICK brown", {3, 4}),
        ('"quick brown"', {3}),
        ("brown -fox", {4}),
        ("fox or dog", {3, 4}),
        ("cafe", {3}),
        ("мир", {4}),
        ("inv-2041", {3}),
        ("dana@example.org", {5}),
        ('fox* NEAR( " ) title: ^', set()),
    ],
)
def test_search_has_one_syntax_in_every_script(with_db, query, expected):
    entries = [Entry(key, "box", "", searchable(text)) for key, text in TEXTS.items()]

    async def scenario(db):
        await db.write(message_index.add, entries)
        found = await db.read(message_index.find, parse_query(query), "box", 99, 99)
        assert not await db.read(message_index.find, parse_query(query), "other", 99, 99)
        await db.write(message_index.remove, entries)
        assert not await db.read(message_index.find, parse_query(query), None, 99, 99)
        return {key for key, _ in found}

    assert with_db(scenario) == expected


def test_no_query_is_a_syntax_error(pw):
    @given(st.text(st.sampled_from("ab \"-*():^&|!<>\\'orAND,{}+会é\u0301 "), max_size=30))
    def check(text):
        try:
            query = parse_query(text)
        except Error as error:
            assert error.status == 400
        else:
            assert isinstance(pw.run(pw.room.db.read(message_index.find, query, None, 1, 5)), list)

    check()
