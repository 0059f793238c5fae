import asyncio
import subprocess
import sys

import pytest

from postwicket import toolspec
from rigs.tools import mcp_over_http


def test_the_list_has_only_what_the_key_and_the_budget_allow(pw):
    def names(**options):
        return {tool["name"] for tool in pw.call("GET", "/v1/tools", **options)["data"]}

    assert names() == set(toolspec.TOOLS)
    assert names() - names(headers={"Postwicket-Max-Sends": "0"}) == {
        "send_email",
        "reply_to_email",
    }
    assert "label_message" not in names(key=pw.key(permissions=["read_only"]))


def test_a_call_needs_no_header_and_no_body(pw, box):
    pw.deliver(box, "Just before the call")
    path = f"/v1/inboxes/{box['id']}/tools"
    assert pw.call("POST", f"{path}/wait_for_email")["text"] == "Just before the call"
    assert pw.call("POST", "/v1/runs", key=pw.key(box))["address"] == box["address"]
    assert pw.refusal("POST", f"{path}/list_messages", [1]) == (400, "invalid_request")
    assert pw.refusal("POST", f"{path}/delete_all", {}) == (404, "unknown_tool")
    assert pw.refusal("POST", f"{path}/list_messages", headers={"Postwicket-Max-Sends": "-1"})


@pytest.mark.parametrize("name", ["list_messages", "wait_for_email", "escalate_to_human"])
def test_a_key_for_one_inbox_has_no_tools_in_another(pw, box, name):
    arguments = {"reason": "Look."} if name == "escalate_to_human" else {}
    path = f"/v1/inboxes/{box['id']}/tools/{name}"
    assert pw.refusal("POST", path, arguments, key=pw.key(pw.inbox())) == (404, "not_found")


def test_mcp_takes_only_a_key_for_one_inbox(pw):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert pw.refusal("POST", "/mcp", ping, key="mr_wrong") == (401, "unauthorized")
    assert pw.refusal("POST", "/mcp", ping, key=pw.key()) == (403, "inbox_key_required")
    assert pw.request("GET", "/mcp").status_code == 405


def test_mcp_gives_hints_names_the_inbox_and_obeys_the_hosts_budget(pw, box):
    async def main():
        async with mcp_over_http(pw, pw.key(box), {"Postwicket-Max-Sends": "1"}) as client:
            assert box["address"] in client.instructions
            hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
            mail = {"to": "dana@example.org", "subject": "Hi"}
            calls = [("send_email", mail | {"text": text}) for text in ("A", "B")]
            calls += [("no_such_tool", {}), ("read_message", {"message_id": "a\0"})]
            return hints, [(await client.call_tool(*call)).is_error for call in calls]

    hints, errors = asyncio.run(main())
    assert errors == [False, True, True, True]
    assert {name for name, hint in hints.items() if hint.destructive_hint} == {
        "send_email",
        "reply_to_email",
    }
    assert hints["list_messages"].read_only_hint and not hints["label_message"].read_only_hint


def test_the_mcp_library_is_not_loaded_with_the_routes():
    check = "import sys, postwicket.api.mcp; assert 'mcp' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
