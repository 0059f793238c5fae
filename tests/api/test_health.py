import asyncio

from prometheus_client.parser import text_string_to_metric_families

from rigs.server import ORDERS


def scrape(pw, key):
    response = pw.request("GET", "/metrics", key=key)
    assert response.is_success
    families = text_string_to_metric_families(response.text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_healthz_is_open_and_tells_only_a_person_about_mailboxes(pw, box):
    assert pw.http.get("/healthz").json() == {"status": "ok"}
    for key in (pw.key(), pw.key(box, kind="person"), "mr_wrong"):
        assert pw.call("GET", "/healthz", key=key) == {"status": "ok"}
    assert "mailboxes" in pw.call("GET", "/healthz")


def test_readyz_notices_a_dead_worker(start):
    pw = start()
    assert pw.http.get("/readyz").json() == {"status": "ready"}

    async def kill_a_loop():
        next(t for t in asyncio.all_tasks() if "Runner._serve" in repr(t.get_coro())).cancel()

    pw.run(kill_a_loop())
    response = pw.http.get("/readyz")
    assert (response.status_code, response.json()["error"]["details"]) == (
        503,
        {"failed": ["workers"]},
    )
    assert pw.http.get("/healthz").is_success


def test_metrics_need_a_persons_key_and_count_each_event_once(start):
    pw = start()
    key, box = pw.key(kind="person", permissions=["metrics:read"]), pw.inbox()
    assert pw.http.get("/metrics").status_code == 401
    assert pw.refusal("GET", "/metrics", key=pw.key())[0] == 403
    received = ("postwicket_events_total", "message.received")
    assert scrape(pw, key)[received] == 0
    pw.deliver(box)
    assert scrape(pw, key)[received] == 1
    pw.deliver(box, ORDERS)
    pw.call("POST", "/v1/emergency-stop", {})
    figures = scrape(pw, key)
    assert figures[received] == 2
    assert figures["postwicket_awaiting_review",] == figures["postwicket_stopped",] == 1
    assert figures["postwicket_jobs", "retention", "later"] == 1
    assert figures["postwicket_store_bytes",] > 0
