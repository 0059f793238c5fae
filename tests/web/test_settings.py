import re

import pytest
from selectolax.lexbor import LexborHTMLParser

from rigs.browser import Person
from rigs.dovecot import Dovecot
from rigs.programs import until

TABS = ("", "/keys", "/rules", "/knowledge", "/alerts", "/safety", "/connect")


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def owner(server):
    return Person(server)


def action(page, ending):
    return re.search(rf'action="([^"]+/{ending})"', page)[1]


def test_a_new_workspace_says_what_to_do_and_labels_every_field(owner):
    assert "Create an inbox" in owner.get("/")
    for path in ("/", "/mail", "/activity", *(f"/settings{tab}" for tab in TABS)):
        tree = LexborHTMLParser(owner.get(path))
        assert len(tree.css("h1")) == 1
        fields = tree.css("input:not([type=hidden]), select, textarea")
        assert all(one.parent.tag == "label" or "aria-label" in one.attrs for one in fields)


def test_an_inbox_is_made_configured_paused_and_deleted(server, owner):
    owner.post("/settings/inboxes", username=" Desk ")
    (inbox,) = server.call("GET", "/v1/inboxes")["data"]
    path = f"/settings/inboxes/{inbox['id']}"
    assert owner.submit(path, daily_send_limit="many").status_code == 400
    owner.post(path, approval="all", triage="on", daily_send_limit="7", limit_shown="100")
    assert "Paused since" in owner.post(f"{path}/pause")
    owner.post(f"{path}/resume")
    inbox = server.call("GET", f"/v1/inboxes/{inbox['id']}")
    assert (inbox["approval"], inbox["daily_send_limit"], inbox["status"]) == ("all", 7, "active")
    assert (inbox["triage"]["enabled"], inbox["triage"]["auto_reply"]) == (True, False)
    assert "Inbox configured" in owner.get("/activity")
    assert "desk@" not in owner.post(f"{path}/delete")


def test_a_key_is_shown_once_and_can_be_revoked(server, owner):
    page = owner.post("/settings/keys", name="Reader", role="read_only", days="30")
    secret = re.search(r"mr_[0-9a-f]{40}", page)[0]
    assert server.refusal("POST", "/v1/inboxes", {}, key=secret)[0] == 403
    assert secret not in owner.get("/settings/keys")
    owner.post(action(page, "revoke"))
    assert server.refusal("GET", "/v1/inboxes", key=secret)[0] == 401


def test_the_emergency_stop_shows_everywhere_and_is_undone_here(server, owner):
    path = f"/v1/inboxes/{server.inbox()['id']}/messages/send"
    note = {"to": "sam@example.net", "subject": "Hi", "text": "Hi"}
    owner.post("/settings/stop", reason="A loop")
    assert "A loop" in owner.get("/mail")
    assert server.refusal("POST", path, note) == (423, "workspace_stopped")
    owner.post("/settings/resume")
    assert server.call("POST", path, note)["id"]


def test_rules_knowledge_and_lists_are_added_and_removed(server, owner):
    page = owner.post("/settings/rules", action="file", **{"from": "@News.example"})
    assert server.call("GET", "/v1/triage/rules")["data"][0]["from"] == ["news.example"]
    assert "news.example" not in owner.post(action(page, "remove"))
    assert "at least one" in owner.submit("/settings/rules", action="file").text

    page = owner.post("/settings/knowledge", title="Hours", body="Nine\r\nto five")
    id = server.call("GET", "/v1/knowledge")["data"][0]["id"]
    assert "Nine\nto five" in owner.get(f"/settings/knowledge/{id}")
    assert "Ten to six" in owner.post(
        "/settings/knowledge", id=id, title="Hours", body="Ten to six"
    )
    assert "Ten to six" not in owner.post(action(page, "delete"))

    page = owner.post("/settings/lists", kind="block", direction="send", pattern="rival.example")
    assert "rival.example" not in owner.post(action(page, "remove"))
    assert "news.example" in owner.get("/activity")


def test_alerts_are_set_and_a_channels_secret_is_never_shown(server, owner):
    page = owner.post("/settings/alerts/channels", url="json://me:hunter2@127.0.0.1:9/hook")
    assert "hunter2" not in page
    owner.post(action(page, "remove"))
    timing = {"quiet_start": "22:00", "quiet_end": "07:00", "timezone": "europe/berlin"}
    contacts = "ana@example.org, bo@example.org"
    page = owner.post("/settings/alerts", contacts=contacts, on_held="on", **timing)
    policy = server.call("GET", "/v1/escalation")
    assert policy["quiet_hours"] == {"start": "22:00", "end": "07:00", "timezone": "Europe/Berlin"}
    assert [name for name, on in policy["triggers"].items() if on] == ["held"]
    assert f"Not confirmed yet: {contacts}" in page
    assert "No contact has confirmed" in owner.post("/settings/alerts/test")


def test_a_mailbox_is_connected_and_shows_its_last_sync(server, owner):
    with Dovecot() as dovecot:
        user = dovecot.user()
        form = {"address": user.address, "imap_url": f"imap://127.0.0.1:{dovecot.port}"}
        assert owner.submit("/settings/connect", **form, password="wrong").is_client_error
        page = owner.post("/settings/connect", **form, password=user.password)
        assert user.password not in page
        until(lambda: "Last synced" in owner.get("/settings"))
        owner.post(action(page, "mailbox"), move_filed_to="Filed")
        status = server.call("GET", "/v1/mailboxes")["data"][0]["mailbox"]
        assert (status["write_back"], status["move_filed_to"]) == (False, "Filed")
        dovecot.kill()
        until(lambda: "is not syncing" in owner.get("/"))
        owner.post(action(page, "delete"))
        assert server.call("GET", "/v1/mailboxes")["data"] == []
