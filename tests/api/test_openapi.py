"""Generated requests, valid and not, against the OpenAPI document of a loopback server.

A longer run: FUZZ_EXAMPLES=200 pytest tests/api/test_openapi.py [--database postgres]
"""

import os
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies

from rigs.dns import Dns
from rigs.receiver import Receiver
from rigs.server import ORDERS

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
# Their fields name servers to log in to. Their own tests cover them, against loopback servers.
LEFT_OUT = {"POST /v1/mailboxes", "POST /v1/escalation/channels"}
LEADS_SOMEWHERE = re.compile(r"url|channels|host|server")
NO_WAITING = {"timeout": 0, "wait": 0}


def pinned(value, url, leads=False):
    """Whatever could make the server connect somewhere leads to our own receiver."""
    if isinstance(value, dict):
        return {
            name: NO_WAITING.get(name, pinned(inner, url, leads or LEADS_SOMEWHERE.search(name)))
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [pinned(inner, url, leads) for inner in value]
    return url if isinstance(value, str) and (leads or "://" in value) else value


def things(pw, url):
    """Real ids, by parameter name, so that requests get past "not found"."""
    box, client = pw.inbox(), pw.client()
    file = ("a.txt", "text/plain", b"Words.")
    pw.deliver(box, ORDERS)
    message = pw.deliver(box, "Your code is 482913.", files=[file])
    (lease,) = client.messages.claim(box["id"], since=box["created_at"])["data"]
    for old in client.webhooks.list()["data"]:
        client.webhooks.delete(old["id"])
    hook = client.webhooks.create(url, inbox_ids=[box["id"]])
    words = {"to": "dana@example.org", "subject": "Hi", "text": "Hello."}
    return {
        **{name: message[name] for name in ("inbox_id", "thread_id", "contact_id")},
        **client.webhooks.test(hook["id"]),
        "message_id": message["id"],
        "reply_to_message_id": message["id"],
        "ids": [message["id"]],
        "inbox_ids": [box["id"]],
        "attachment_id": message["attachments"][0]["id"],
        "lease_id": lease["lease_id"],
        "draft_id": client.drafts.create(box["id"], **words)["id"],
        "webhook_id": hook["id"],
        "document_id": client.knowledge.create("Hours", "From nine.", box["id"])["id"],
        "domain_id": client.domains.create("mail.example.test")["id"],
        "to": words["to"],
        "cursor": "1",
    }


def fuzz(pw, url, operation, real, session):
    """Returns the status of each answer."""
    from schemathesis import GenerationMode
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi import checks

    conformance = ("status_code", "content_type", "response_schema")
    wanted = [not_a_server_error, *(getattr(checks, f"{n}_conformance") for n in conformance)]
    cases = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]
    statuses = []

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=[*HealthCheck])
    @given(strategies.one_of(cases))
    def one(case):
        if len(statuses) % 4 != 2:  # The rest keep their made-up ids.
            for part in (case.path_parameters, case.query, case.body):
                if isinstance(part, dict):
                    part.update({name: real[name] for name in part.keys() & real.keys()})
        case.body, case.query = pinned(case.body, url), dict(case.query or {}) | {"timeout": 0}
        key = {"Authorization": f"Bearer {pw.owner_key}"}
        response = case.call(pw.url, session, key, allow_redirects=False)
        statuses.append(response.status_code)
        case.validate_response(response, checks=wanted)

    one()
    return statuses


def test_no_request_fails_the_server_and_every_answer_is_as_documented(spawn, tmp_path):
    schemathesis = pytest.importorskip("schemathesis", reason="pip install schemathesis")
    import requests

    schemathesis.serializer.alias("message/rfc822", "text/plain")
    statuses, failures = Counter(), {}
    with Dns() as dns, Receiver() as receiver, requests.Session() as session:
        session.trust_env = False
        # With a folder for an encoder, turning triage on fetches nothing.
        pw = spawn(dns=dns.address, encoder=tmp_path)
        document = pw.http.get("/openapi.json").json()
        for operation in (o for item in document["paths"].values() for o in item.values()):
            del operation["security"]  # Or most invalid requests would only lack their key.
        schema = schemathesis.openapi.from_dict(document)
        operations = [found.ok() for found in schema.get_all_operations()]
        real = None
        for operation in sorted(operations, key=lambda o: "emergency" in o.label):
            if operation.label in LEFT_OUT:
                continue
            real, answers = real or things(pw, receiver.url), [200]
            try:
                statuses.update(answers := fuzz(pw, receiver.url, operation, real, session))
            except BaseExceptionGroup as failure:  # One route's fault must not hide the others'.
                failures[operation.label] = failure.message + "\n".join(
                    map(str, failure.exceptions)
                )
            if operation.method != "get" and min(answers) < 400:  # It may have used them up.
                real = None
        pw.stop()
    print(statuses)
    assert not failures, "\n\n".join(f"{label}: {why[:1000]}" for label, why in failures.items())
    assert statuses[200] > len(operations) / 2 and statuses[400] and not statuses[401]
    assert "Traceback" not in (log := pw.log.read_text()) and " failed: " not in log, log
