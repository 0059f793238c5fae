from concurrent.futures import ThreadPoolExecutor

import pytest

from postwicket.store import messages
from rigs.programs import until


def ids(page):
    return [item["id"] for item in page["data"]]


def test_client_id_finds_the_same_inbox_and_an_address_is_never_reused(pw):
    client = pw.client(pw.key())
    first = client.inboxes.create(
        username=" Once ", client_id="once", metadata={"plan": "pro", "n": 1}
    )
    assert first["address"] == "once@postwicket.example"
    assert pw.request("POST", "/v1/inboxes", {"client_id": "once"}).status_code == 200
    assert ids(client.inboxes.list(metadata={"plan": "pro", "n": 1})) == [first["id"]]
    assert ids(client.inboxes.list(metadata={"plan": "pr"})) == []
    assert client.inboxes.update(first["id"], metadata={"n": None})["metadata"] == {"plan": "pro"}
    client.inboxes.delete(first["id"])
    assert pw.refusal("GET", f"/v1/inboxes/{first['id']}") == (404, "not_found")
    assert pw.refusal("POST", "/v1/inboxes", {"username": "once"}) == (409, "address_taken")


def test_a_temporary_inbox_cannot_send_and_expires_with_its_mail(start):
    pw = start()
    client = pw.client()
    box = client.inboxes.create_temporary(ttl_seconds=60)
    assert box["daily_send_limit"] == 0 and ids(client.inboxes.list()) == []
    send = ("POST", f"/v1/inboxes/{box['id']}/messages/send", {"to": "a@example.org", "text": "x"})
    assert pw.refusal(*send) == (403, "temporary_inbox_receive_only")
    pw.deliver(box, "walrus")
    client.inboxes.update(box["id"], ttl_seconds=600)
    pw.advance(120)
    assert len(client.search("walrus")["data"]) == 1
    pw.advance(600)
    assert pw.refusal("GET", f"/v1/inboxes/{box['id']}") == (404, "not_found")
    until(lambda: not pw.run(pw.room.db.read(messages.messages.all)))
    assert client.search("walrus")["data"] == []


def test_lists_filter_and_page_newest_first(pw, box):
    client = pw.client(pw.key(box))
    a, b, c = (pw.deliver(box, f"Mail {n}")["id"] for n in range(3))
    sent = client.messages.send(box["id"], to="x@example.org", subject="s", text="t", labels=["x"])[
        "id"
    ]
    batch = client.messages.batch_update([a, b, "nothing"], add_labels=["x"], is_read=True)
    assert (ids(batch), batch["missing"]) == ([a, b], ["nothing"])
    client.messages.update(b, add_labels=["y"], is_read=False)

    def listed(**filters):
        return ids(client.messages.list(box["id"], **filters))

    assert listed(labels=["x"]) == [sent, b, a]
    assert listed(labels=["x", "y"]) == [b]
    assert listed(is_read=False) == [c, b]
    assert listed(is_read=True, direction="inbound") == [a]
    assert listed(status="queued") == listed(direction="outbound") == [sent]
    assert listed(screening="screened") == listed(status="received") == [c, b, a]
    first = client.messages.list(box["id"], limit=3)
    last = client.messages.list(box["id"], limit=3, cursor=first["next_cursor"])
    assert (ids(first) + ids(last), last["next_cursor"]) == ([sent, c, b, a], None)
    summary = pw.messages(box, view="summary")[1]
    assert summary["snippet"] == "Mail 2" and not {"text", "html", "headers"} & set(summary)


def test_threads_filter_and_a_deleted_one_leaves_search(pw, box):
    client = pw.client(pw.key(box))
    old = pw.deliver(box, "narwhal", subject="Überweisung", sender="kim@example.net")
    new = pw.deliver(box, "narwhal", subject="Lunch")
    client.threads.update(new["thread_id"], add_labels=["food"])
    assert ids(client.threads.list(box["id"], subject="überw")) == [old["thread_id"]]
    assert ids(client.threads.list(box["id"], participant="KIM@example.net")) == [old["thread_id"]]
    assert ids(client.threads.list(box["id"], labels=["food"])) == [new["thread_id"]]
    assert ids(client.threads.list(box["id"], ascending=True)) == [
        old["thread_id"],
        new["thread_id"],
    ]
    assert client.threads.delete(old["thread_id"]) == {
        "deleted": True,
        "messages": 1,
        "attachments": 0,
    }
    assert ids(client.search("narwhal")) == [new["id"]]


def test_search_ranks_the_subject_first_and_pages_through_every_match(pw, box, monkeypatch):
    best = pw.deliver(box, "Nothing here.", subject="Okapi")["id"]
    rest = [pw.deliver(box, f"Many words, and one okapi among them {n}")["id"] for n in range(6)]
    client = pw.client(pw.key(box))
    assert ids(client.search("okapi"))[0] == best
    monkeypatch.setattr("postwicket.mailroom.search.WINDOW", 3)
    found, cursor = [], None
    while cursor or not found:
        page = client.search("okapi", limit=2, cursor=cursor)
        found, cursor = found + ids(page), page["next_cursor"]
    assert sorted(found) == sorted([best, *rest])


def test_wait_takes_the_oldest_and_verification_the_newest(pw, box):
    client, since = pw.client(), box["created_at"]
    first = pw.deliver(box, "Your verification code is 111222.", sender="a@shop.example")
    pw.deliver(box, "Your verification code is 333444.", sender="a@mail.shop.example")
    pw.deliver(
        box, "Your verification code is 555666.", sender="shop.example <a@shop.example.test>"
    )
    assert client.messages.wait(box["id"], since=since)["id"] == first["id"]
    assert client.messages.wait(box["id"], since=since, from_="a@mail")["id"] != first["id"]
    found = client.messages.wait_for_verification(box["id"], since=since, from_="shop.example")
    assert found["code"] == "333444"
    assert pw.call("GET", f"/v1/inboxes/{box['id']}/messages/wait", timeout=0) == {"data": None}


def test_revoking_a_key_ends_its_wait(pw, box):
    key = pw.call("POST", "/v1/keys", {"name": "waiter"})
    with ThreadPoolExecutor() as pool:
        path = f"/v1/inboxes/{box['id']}/messages/wait"
        waiting = pool.submit(pw.refusal, "GET", path, key=key["key"], timeout=60)
        until(lambda: f"key:{key['id']}" in pw.room.db.signals._waiters)
        pw.call("DELETE", f"/v1/keys/{key['id']}")
        assert waiting.result() == (401, "unauthorized")


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b'{"to": "a@example.org"}',
        b'{"to": "not an address", "text": "x"}',
        b'{"to": "a@example.org", "text": "x", "Bcc": "b@example.org"}',
        b'{"to": "a@example.org", "text": "x", "subject": "a\\r\\nBcc: b@example.org"}',
        b'{"to": "a@example.org", "text": "\\u0000"}',
        b'{"to": "a@example.org", "text": "\\ud800"}',
        b'{"to": "a@example.org", "text": "x", "labels": ["captured"]}',
        b'{"to": "a@example.org", "attachments": [{"filename": "a", "content_base64": "!"}]}',
    ],
)
def test_bad_input_gets_400_in_the_one_error_shape(pw, box, body):
    headers = {"Authorization": f"Bearer {pw.owner_key}"}
    answer = pw.http.post(f"/v1/inboxes/{box['id']}/messages/send", content=body, headers=headers)
    assert (answer.status_code, answer.json()["error"]["code"]) == (400, "invalid_request")
    assert pw.messages(box) == []


def test_keys_take_presets_and_expire(start):
    pw = start()
    box = pw.inbox()
    drafts_only = pw.key(box, permissions=["drafts-only"], expires_at="2999-01-01T00:00:00+02:00")
    draft = pw.client(drafts_only).drafts.create(box["id"], to="a@example.org", text="x")
    answer = pw.request(
        "POST", f"/v1/inboxes/{box['id']}/drafts/{draft['id']}/send", key=drafts_only
    )
    assert answer.json()["error"]["details"] == {"required": "messages:send"}
    assert (
        pw.refusal("POST", "/v1/keys", {"name": "x", "permissions": ["messages:release"]})[0] == 400
    )
    pw.advance(1000 * 365 * 86_400)
    assert pw.refusal("GET", "/v1/account", key=drafts_only) == (401, "api_key_expired")
