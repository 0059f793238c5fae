"""How fast triage clears a backlog with no language model, and how well it grounds replies.

    PYTHONPATH=tests python -m bench.triage [--mails 1000]

The server is a process of its own. Its CPU time and memory are read from /proc: Linux only.
"""

import argparse
import os
import re
import statistics
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from bench import mailload
from bench.timing import p99
from rigs.server import Process
from rigs.triage import FACTS, QUESTION, Desk, why

QUESTIONS = Path(__file__).with_name("grounding.toml")


def usage(server):
    """CPU seconds so far, and peak memory in MB."""
    process = Path(f"/proc/{server.process.pid}")
    ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
    peak = re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())
    return ticks / os.sysconf("SC_CLK_TCK"), int(peak[1]) / 1024


def backlog(server, count):
    """Mail piles up in a paused inbox. The clock runs from the resume to the last decision."""
    desk = Desk(server, FACTS)
    desk.get(QUESTION)  # Loads the model.
    server.call("POST", f"{desk.path}/pause")
    with server.smtp() as smtp:
        for to, raw in mailload.generate(count, [desk.address], 1):
            smtp.sendmail("load@example.test", [to], raw)
    (cpu, _), start, waits = usage(server), time.perf_counter(), []
    server.call("POST", f"{desk.path}/resume")
    while time.perf_counter() < start + count / 2:
        asked = time.perf_counter()
        newest = server.messages(desk.inbox, view="summary", limit=20)
        waits.append((time.perf_counter() - asked) * 1000)
        if all(message["triage"] for message in newest):
            break
        time.sleep(0.1)
    else:
        raise SystemExit("Triage did not get through the backlog.")
    taken, (cpu_after, peak) = time.perf_counter() - start, usage(server)
    print(f"{count / taken:.0f} mails a second, {(cpu_after - cpu) / count * 1000:.1f} ms CPU each")
    print(f"peak memory {peak:.0f} MB")
    print(f"a list meanwhile: median {statistics.median(waits):.1f} ms, p99 {p99(waits):.1f} ms")


def grounding(server):
    counts = Counter()
    for shop in tomllib.loads(QUESTIONS.read_text("utf-8"))["shop"]:
        desk = Desk(server, shop["knowledge"])
        for question, answer in shop["questions"].items():
            message = desk.get({"subject": "Question", "text": f"Hello,\n\n{question}\n\nDana"})
            drafts = [d for d in desk.drafts() if d["reply_to_message_id"] == message["id"]]
            text = drafts[0]["text"] if drafts else ">"
            got = "no" if text[0] == ">" else "right" if answer and answer in text else "wrong"
            how = "automatic" if "would have been sent" in why(message) else "to a person"
            counts["answerable" if answer else "unanswerable", how, f"{got} passage"] += 1
    for kind, count in sorted(counts.items()):
        print(f"{count:3} {', '.join(kind)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mails", type=int, default=1000)
    count = parser.parse_args().mails
    with tempfile.TemporaryDirectory() as folder:
        server = Process(Path(folder) / "data")
        try:
            backlog(server, count)
            grounding(server)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
