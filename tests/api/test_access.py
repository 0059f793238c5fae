"""Walks every route. A new route fails here until it is given a rule."""

import re

import pytest

from postwicket.api.app import specs
from postwicket.mailroom.access import PERMISSIONS, PERSONS_ONLY
from postwicket.store.inboxes import inboxes
from rigs.server import ORDERS

# Who may call a route. Whoever it is sees nothing of an inbox that is out of their reach.
RULES = {
    "anyone": """
        GET /healthz  GET /readyz  GET /v1/webhooks/events  POST /dev/inbound
        GET /confirm/*  POST /confirm/*""",
    "an agent, within its reach": """
        GET /v1/account  POST /v1/inboxes  GET /v1/inboxes  GET /v1/inboxes/*  PATCH /v1/inboxes/*
        DELETE /v1/inboxes/*  POST /v1/inboxes/*/pause  POST /v1/inboxes/*/resume
        GET /v1/messages  GET /v1/messages/*  PATCH /v1/messages/*  GET /v1/messages/*/raw
        GET /v1/inboxes/*/messages  GET /v1/inboxes/*/messages/wait  GET /v1/inboxes/*/verification
        POST /v1/messages/batch-get  POST /v1/messages/batch-update  GET /v1/search
        GET /v1/attachments/*  GET /v1/messages/*/attachments/*/text
        POST /v1/messages/*/attachments/*/extract  POST /v1/messages/*/draft-reply
        POST /v1/inboxes/*/messages/send  POST /v1/inboxes/*/messages/*/reply
        POST /v1/inboxes/*/messages/*/forward  GET /v1/inboxes/*/forwarding
        GET /v1/threads  GET /v1/inboxes/*/threads  GET /v1/threads/*  PATCH /v1/threads/*
        DELETE /v1/threads/*  GET /v1/drafts  GET /v1/drafts/*  POST /v1/inboxes/*/drafts
        GET /v1/inboxes/*/drafts  GET /v1/inboxes/*/drafts/*  PATCH /v1/inboxes/*/drafts/*
        DELETE /v1/inboxes/*/drafts/*  POST /v1/inboxes/*/drafts/*/send
        POST /v1/inboxes/*/drafts/*/schedule  POST /v1/inboxes/*/drafts/*/cancel
        POST /v1/inboxes/*/messages/claim  POST /v1/messages/*/ack  POST /v1/messages/*/nack
        POST /v1/messages/*/extend  POST /v1/messages/*/requeue  POST /v1/stream/token
        GET /v1/contacts  GET /v1/contacts/domains  GET /v1/contacts/by-address/*
        GET /v1/contacts/*  PATCH /v1/contacts/*  DELETE /v1/contacts/*  POST /v1/contacts/delete
        GET /v1/messages/*/sender  GET /v1/knowledge  GET /v1/knowledge/search  GET /v1/knowledge/*
        GET /v1/metrics  GET /metrics  GET /v1/deliverability  POST /v1/emergency-stop
        GET /v1/tools  POST /v1/inboxes/*/tools/*  POST /v1/runs  POST /mcp
        GET /v1/triage/track-record  GET /v1/mailboxes  POST /v1/mailboxes/*/aliases""",
    "an agent only if granted it": """
        GET /v1/lists  POST /v1/lists  DELETE /v1/lists/*  GET /v1/suppressions
        DELETE /v1/suppressions/*  POST /v1/knowledge  PATCH /v1/knowledge/*  DELETE /v1/knowledge/*
        POST /v1/inboxes/*/forwarding  POST /v1/inboxes/*/forwarding/*/resend
        DELETE /v1/inboxes/*/forwarding/*  POST /v1/webhooks  GET /v1/webhooks  GET /v1/webhooks/*
        PATCH /v1/webhooks/*  DELETE /v1/webhooks/*  POST /v1/webhooks/*/test
        POST /v1/webhooks/*/rotate-secret  GET /v1/webhooks/*/deliveries
        POST /v1/webhooks/*/deliveries/*/redeliver  POST /v1/webhooks/*/redeliver
        POST /v1/domains  GET /v1/domains  GET /v1/domains/*  PATCH /v1/domains/*
        DELETE /v1/domains/*  GET /v1/domains/*/zone-file  POST /v1/domains/*/verify
        POST /v1/domains/*/dkim/rotate  POST /v1/domains/*/dkim/activate""",
    "a person": """
        POST /v1/messages/*/release  POST /v1/messages/*/resolve  POST /v1/messages/*/resend
        GET /v1/queue  GET /v1/audit  GET /v1/trace  GET /v1/digest  POST /v1/wake
        POST /v1/keys  GET /v1/keys  DELETE /v1/keys/*  POST /v1/signin-links
        PATCH /v1/inboxes/*/triage  GET /v1/triage/rules  POST /v1/triage/rules
        DELETE /v1/triage/rules/*  PUT /v1/messages/*/correction  DELETE /v1/messages/*/correction
        GET /v1/triage/corrections  POST /v1/mailboxes  PATCH /v1/mailboxes/*
        DELETE /v1/mailboxes/*  GET /v1/escalation  PUT /v1/escalation  POST /v1/escalation/test
        POST /v1/escalation/channels  DELETE /v1/escalation/channels/*
        GET /v1/inboxes/*/escalation  PUT /v1/inboxes/*/escalation""",
}
RULE_OF = {route: rule for rule, text in RULES.items() for route in re.findall(r"[A-Z]+ \S+", text)}
ROUTES = {f"{spec.method} {re.sub(r'{.*?}', '*', spec.path)}": spec for spec in specs(True)}
CANARY = "kumquat"
NOWHERE = "127.0.0.1:9"


def test_every_route_has_a_rule():
    assert set(ROUTES) == set(RULE_OF)
    public = {route for route, spec in ROUTES.items() if spec.public}
    assert public == {route for route, rule in RULE_OF.items() if rule == "anyone"}


class Target:
    """An inbox that has one of everything, each with the canary in it."""

    def __init__(self, pw):
        self.pw, self.box = pw, pw.inbox(username=CANARY)
        id, client, words = self.box["id"], pw.client(), {"subject": CANARY, "text": CANARY}
        files = [(f"{CANARY}.txt", "text/plain", CANARY.encode())]
        message = pw.deliver(self.box, **words, sender=f"{CANARY}@{CANARY}.test", files=files)
        pw.message_when(message["id"], lambda m: m["attachments"][0]["extraction"]["chars"])
        self.held = pw.deliver(self.box, ORDERS, sender=f"{CANARY}@example.org")
        forward = client.forwarding.add(id, f"{CANARY}@example.net")
        pw.message_when(pw.messages(self.box)[0]["id"], lambda m: "captured" in m["labels"])
        entry = {
            "direction": "send",
            "kind": "block",
            "pattern": f"{CANARY}.example",
            "inbox_id": id,
        }
        hook = {"events": ["inbox.expired"], "inbox_ids": [id]}
        self.names = {
            "inbox_id": id,
            "message_id": message["id"],
            "thread_id": message["thread_id"],
            "attachment_id": message["attachments"][0]["id"],
            "contact_id": message["contact_id"],
            "address": f"{CANARY}@{CANARY}.test",
            "draft_id": client.drafts.create(id, to="a@example.org", **words)["id"],
            "forward_id": forward["id"],
            "entry_id": client.lists.create(**entry)["id"],
            "document_id": client.knowledge.create(title=CANARY, body=CANARY, inbox_id=id)["id"],
            "webhook_id": client.webhooks.create(url=f"http://{NOWHERE}/{CANARY}", **hook)["id"],
            "name": "list_messages",
        }
        self.values = {
            "ids": [message["id"]],
            "to": "a@example.org",
            "text": "x",
            "send_at": "2999-01-01T00:00:00Z",
            "url": f"http://{NOWHERE}/",
            "imap_url": f"imap://a:b@{NOWHERE}",
            "address": "a@example.org",
            "schema": "invoice",
            "action": "file",
            "inbox_id": id,
            "inbox_ids": [id],
            "inbox": id,
            "enabled": True,
            "direction": "send",
            "kind": "block",
            "pattern": "example.com",
        }

    def state(self):
        id, get = self.box["id"], self.pw.request
        paths = [
            f"inboxes/{id}{rest}"
            for rest in ("", "/messages", "/threads", "/drafts", "/forwarding")
        ]
        paths += [f"contacts/{self.names['contact_id']}", f"webhooks/{self.names['webhook_id']}"]
        paths += [f"{name}?inbox_id={id}" for name in ("lists", "knowledge", "triage/rules")]
        return [get("GET", f"/v1/{path}").text for path in paths]

    def ask(self, route, key, aimed=True):
        """A valid request, about this inbox wherever the route lets one be named."""
        spec = ROUTES[route]
        path = re.sub(r"{(\w+).*?}", lambda name: self.names.get(name[1], "x"), spec.path)
        hint = spec.handler.__annotations__.get("body")
        model = getattr(hint, "__args__", [hint])[0]
        body = {} if hint else None
        for name, field in getattr(model, "model_fields", {}).items():
            name = field.alias or name
            names_an_inbox = aimed and name.startswith("inbox")
            if (
                field.is_required()
                or names_an_inbox
                or name in ("text", "to", "imap_url", "enabled")
            ):
                body[name] = self.values.get(name, "x")
        query = {"q": CANARY, "timeout": 0} | ({"inbox_id": self.box["id"]} if aimed else {})
        return self.pw.request(spec.method, path, body, key=key, **query)


@pytest.fixture
def target(start):
    return Target(start(dns=NOWHERE))


def assert_out_of_reach(target, key):
    before = target.state()
    for route in [route for route in ROUTES if RULE_OF[route] != "anyone"]:
        if (
            route == "POST /v1/emergency-stop"
            and target.pw.call("GET", "/v1/account", key=key)["key"]["inbox_id"] is None
        ):
            continue  # A workspace key may stop everything.
        for aimed in (True, False):
            answer = target.ask(route, key, aimed)
            echoed = route == "GET /v1/trace"
            assert answer.status_code < 500 and (echoed or CANARY not in answer.text), (
                route,
                answer.text,
            )
            if any(f"{{{name}" in ROUTES[route].path for name in target.names):
                gone = answer.is_success and answer.json().get("gone")  # As for a deleted message.
                assert gone or answer.status_code in (403, 404), (route, answer.text)
    assert target.state() == before


def test_an_inbox_key_cannot_see_or_touch_another_inbox(target):
    every_permission = target.pw.key(target.pw.inbox(), kind="person")
    assert_out_of_reach(target, every_permission)


def test_a_workspace_agent_cannot_see_or_touch_a_connected_mailbox(target):
    pw = target.pw

    def connect(conn):
        inboxes.update(conn, inboxes.get(conn, id=target.box["id"]), source="connected")

    pw.run(pw.room.db.write(connect))
    assert_out_of_reach(target, pw.key(permissions=sorted(PERMISSIONS - PERSONS_ONLY)))


def test_no_key_and_no_agent_gets_past_a_route_that_is_not_theirs(target):
    pw = target.pw
    usual, strongest = pw.key(), pw.key(permissions=sorted(PERMISSIONS - PERSONS_ONLY))
    refused = {"an agent only if granted it": [usual], "a person": [usual, strongest]}
    target.names["message_id"] = target.held["id"]
    for route, rule in RULE_OF.items():
        if rule != "anyone":
            assert target.ask(route, "mr_unknown").status_code == 401, route
        for key in refused.get(rule, ()):
            absent = 404 if "/mailboxes/" in route else 403  # The target is no mailbox.
            assert target.ask(route, key).status_code in (403, absent), route


def test_no_route_lets_an_agent_send_a_draft_that_needs_a_person_or_release_mail(target):
    pw, box = target.pw, target.box
    agent = pw.key(permissions=sorted(PERMISSIONS - PERSONS_ONLY))
    pw.call("PATCH", f"/v1/inboxes/{box['id']}", {"approval": "all"})
    held = target.ask("POST /v1/inboxes/*/messages/send", agent).json()["error"]["details"]
    pw.call("PATCH", f"/v1/inboxes/{box['id']}", {"approval": "off"})
    target.names |= {"draft_id": held["draft_id"], "message_id": target.held["id"]}
    target.values["ids"] = [target.held["id"]]
    ending = ("/cancel", "/pause", "/emergency-stop")
    for route in ROUTES:
        if not (route.startswith("DELETE") or route.endswith(ending)):
            assert "collector@" not in target.ask(route, agent).text, route
    assert pw.call("GET", f"/v1/drafts/{held['draft_id']}")["status"] == "draft"
    assert pw.call("GET", f"/v1/messages/{target.held['id']}")["screening"]["state"] == "held"
