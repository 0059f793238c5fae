"""What a tool call adds to the REST call beneath it, and how much a model reads for a thread.

PYTHONPATH=tests python -m bench.tools [-n 200]
"""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from bench.mailload import word
from rigs.server import Process
from rigs.tools import Kit, code_mail, mcp_over_http

LENGTHS = (10, 40, 150)  # Words of new text in each message.
GUIDE_NOTICE = 67  # Characters in the line that comes before each of the guide's results.


def conversation(pw, box, words):
    """Five mails that quote all before them, each with our reply."""
    rng, history, headers = random.Random(words), "", {}
    for turn in range(5):
        theirs, ours = (
            " ".join(word(rng.randrange(5000)) for _ in range(words)) + "." for _ in range(2)
        )
        subject = "Re: " * bool(turn) + "Delivery of order 4417"
        mail = pw.deliver(box, theirs + history, subject, **headers)
        path = f"/v1/inboxes/{box['id']}/messages/{mail['id']}/reply"
        headers = {"in_reply_to": pw.call("POST", path, {"text": ours})["rfc_message_id"]}
        quoted = "\n> ".join(f"{ours}\n\n{theirs}{history}".splitlines())
        history = f"\n\nOn Mon, 4 Jan 2027, <{box['address']}> wrote:\n> {quoted}"
    return pw.call("GET", f"/v1/threads/{mail['thread_id']}")


def guide_characters(thread):
    """The tools in Agentboxd's guide read one message a call, as indented JSON."""
    names = ("id", "thread_id", "from", "subject", "received_at", "labels")
    shown = [
        {name: one[name] for name in names} | {"text": one["extracted_text"]}
        for one in thread["messages"]
    ]
    return sum(GUIDE_NOTICE + len(json.dumps(one, indent=2)) for one in shown)


def characters(pw):
    print("Ten-message thread: words each, the text alone, read_thread, the guide's tools, ratio")
    for words in LENGTHS:
        thread = conversation(pw, box := pw.inbox(), words)
        ours = len(Kit(pw, box).call("read_thread", {"thread_id": thread["id"]}).text)
        text = sum(len(one["extracted_text"]) for one in thread["messages"])
        theirs = guide_characters(thread)
        print(f"{words:5} {text:7} {ours:7} {theirs:7} {ours / theirs:6.2f}")


async def milliseconds(calls, count):
    """The median of each call. They take turns, so that a busy moment falls on all alike."""
    times = [[] for _ in calls]
    for _ in range(count):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            if asyncio.iscoroutine(result := call()):
                result = await result
            taken.append(time.perf_counter() - start)
            assert not getattr(result, "is_error", False), result
    return [statistics.median(taken) * 1000 for taken in times]


async def overhead(pw, count):
    key, numbers = pw.key(box := pw.inbox()), itertools.count()
    kit, inbox = Kit(pw, box, key, max_sends=10**6), f"/v1/inboxes/{box['id']}"
    thread = conversation(pw, box, 40)
    id, since = pw.deliver(box, **code_mail(482913))["id"], {"since": "2020-01-01T00:00:00Z"}

    def letter():
        return {"to": "dana@example.org", "subject": "Hi", "text": f"Number {next(numbers)}."}

    def get(path, **query):
        return lambda: pw.request("GET", path, key=key, **query).raise_for_status()

    def send():
        pw.request("POST", f"{inbox}/messages/send", letter(), key=key).raise_for_status()

    cases = {
        "list_messages": (dict, get(f"{inbox}/messages", direction="inbound", is_read=False)),
        "read_message": ({"message_id": id}.copy, get(f"/v1/messages/{id}")),
        "read_thread": ({"thread_id": thread["id"]}.copy, get(f"/v1/threads/{thread['id']}")),
        "wait_for_email": (since.copy, get(f"{inbox}/messages/wait", **since)),
        "get_verification_code": (since.copy, get(f"{inbox}/verification", **since)),
        "send_email": (letter, send),
    }
    print(f"{'Median ms':22}   REST   +call  +acall    +MCP")
    async with mcp_over_http(pw, key, {"Postwicket-Max-Sends": "1000000"}) as mcp:
        for name, (arguments, rest) in cases.items():
            ways = [
                lambda way=way, name=name, arguments=arguments: way(name, arguments())
                for way in (kit.call, kit.acall, mcp.call_tool)
            ]
            base, *others = await milliseconds([rest, *ways], count)
            print(f"{name:22} {base:6.2f}", *(f"{one - base:+7.2f}" for one in others))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=200, help="calls of each kind")
    count = parser.parse_args().n
    with tempfile.TemporaryDirectory() as folder:
        pw = Process(Path(folder) / "data", daily_send_limit=10**6, burst_send_limit=10**6)
        try:
            characters(pw)
            asyncio.run(overhead(pw, count))
        finally:
            pw.stop()


if __name__ == "__main__":
    main()
