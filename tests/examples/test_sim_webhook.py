import json
import re
import subprocess
import sys
from functools import reduce
from pathlib import Path

from rigs.programs import need
from rigs.receiver import Receiver
from rigs.server import ORDERS

EXAMPLE = Path(__file__).parents[2] / "examples" / "sim_webhook"


def run_block(name, secrets, **outputs):
    """As Sim does: references and secrets become values, and the code is a function's body."""

    def value(found):
        path = found[1] and found[1].split(".")
        return json.dumps(reduce(dict.get, path, outputs) if path else secrets[found[2]])

    code = re.sub(r"<(\w+(?:\.\w+)+)>|\{\{(\w+)\}\}", value, (EXAMPLE / name).read_text())
    program = f"(async () => {{{code}}})().then(result => console.log(JSON.stringify(result)))"
    line = [need("node", "apt install nodejs"), "-e", program]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def test_each_mail_starts_the_workflow_and_gets_one_answer(pw, box):
    secrets = {"POSTWICKET_URL": pw.url, "POSTWICKET_API_KEY": pw.key(box)}
    given = {"POSTWICKET_URL": pw.url, "POSTWICKET_OWNER_KEY": pw.owner_key}
    with Receiver() as sim:
        line = [sys.executable, EXAMPLE / "register.py", sim.url, box["id"]]
        subprocess.run(line, env=pw.environment() | given | {"SIM_WEBHOOK_TOKEN": "t"}, check=True)
        pw.deliver(box, ORDERS)
        assert not run_block("read_mail.js", secrets, webhook=sim.next().event)["answer"]
        pw.deliver(box, "Open on Saturday?")
        post = sim.next()
    assert post.headers["Authorization"] == "Bearer t"
    read = {"result": run_block("read_mail.js", secrets, webhook=post.event)}
    assert read["result"]["text"] == "Open on Saturday?"
    outcomes = [
        run_block("send_reply.js", secrets, read=read, agent={"content": words})["outcome"]
        for words in ("Yes, from ten.", "We are, from ten.")
    ]
    assert outcomes == ["queued", "already answered"]
    assert [m["to"] for m in pw.messages(box, direction="outbound")] == [["dana@example.org"]]
