import socket
from concurrent.futures import ThreadPoolExecutor

from postwicket.api import edge, protocol
from rigs.programs import until


def raw_answer(pw, data):
    with socket.create_connection(("127.0.0.1", pw.http.base_url.port), timeout=30) as connection:
        connection.sendall(data)
        try:
            return connection.recv(4096)
        except ConnectionResetError:
            return b""


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(pw):
    head = f"POST /v1/inboxes HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**9}\r\n\r\n"
    assert raw_answer(pw, head.encode()).startswith(b"HTTP/1.1 413")
    chunks = (b" " * 1024**2 for _ in range(5))
    answer = pw.http.post(
        "/v1/inboxes", content=chunks, headers={"Authorization": f"Bearer {pw.owner_key}"}
    )
    assert (answer.status_code, answer.json()["error"]["code"]) == (413, "request_too_large")


def test_an_endless_or_stalled_request_is_ended(pw, monkeypatch):
    assert raw_answer(pw, b"GET / HTTP/1.1\r\nA: " + b"a" * 70_000).startswith(b"HTTP/1.1 400")
    monkeypatch.setattr(protocol, "HEAD_SECONDS", 0.5)
    monkeypatch.setattr(edge, "BODY_PAUSE_SECONDS", 0.01)
    assert raw_answer(pw, b"GET / HT") == b""
    stalled = b"POST /dev/inbound HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf"
    assert raw_answer(pw, stalled).startswith(b"HTTP/1.1 408")


def test_failed_sign_ins_are_slowed_and_a_good_key_is_not(start):
    pw = start(dev=False)
    answers = [pw.request("GET", "/v1/account", key="mr_wrong") for _ in range(21)]
    assert [a.status_code for a in answers[-2:]] == [401, 429] and "retry-after" in answers[
        -1
    ].headers
    assert pw.call("GET", "/v1/account")


def test_the_request_rate_has_a_limit_that_dev_lifts(start, monkeypatch):
    monkeypatch.setattr(edge, "REQUESTS_IN_FIVE_SECONDS", 3)
    strict, dev = start(dev=False), start()
    assert {dev.http.get("/healthz").status_code for _ in range(10)} == {200}
    assert {strict.http.get("/healthz").status_code for _ in range(10)} == {200, 429}
    strict.advance(5)
    assert strict.http.get("/healthz").is_success


def test_one_key_can_keep_only_so_many_waits_open(pw, box, monkeypatch):
    monkeypatch.setattr(edge, "OPEN_REQUESTS_PER_KEY", 1)
    key, path = pw.key(), f"/v1/inboxes/{box['id']}/messages/wait"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(pw.call, "GET", path, key=key)
        until(lambda: f"inbox:{box['id']}" in pw.room.db.signals._waiters)
        assert pw.refusal("GET", path, key=key) == (429, "too_many_waits")
        pw.deliver(box)
        assert waiting.result()["data"]
