import json

from postwicket import toolspec
from postwicket.tools import sim
from rigs.programs import free_port
from rigs.scripts import Script
from rigs.server import command
from rigs.tools import play_sim


def test_export_tools_prints_function_schemas():
    printed = json.loads(command("export", "tools").stdout)
    assert [tool["function"]["name"] for tool in printed] == list(toolspec.TOOLS)


def test_exported_sim_tools_run_and_survive_a_server_that_is_down(tmp_path):
    def steps():
        assert (yield "list_messages", {}).code == "unreachable"

    assert command("export", "sim", tmp_path, "--max-sends", 0).returncode == 0
    script = Script(steps())
    nowhere = (f"http://127.0.0.1:{free_port()}", "mr_key", "id")
    play_sim(script, tmp_path, dict(zip(sim.SECRETS, nowhere, strict=True)))
    assert script.words and len(script.offered) == 10


def test_mcp_with_no_inbox_says_what_to_give(pw):
    done = pw.cli("mcp", check=False, input="")
    assert done.returncode == 1 and "Name an inbox" in done.stderr and not done.stdout
