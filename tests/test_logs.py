import json
import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, logging, sys
from postwicket import logs, settings

logs.configure(settings.load(log_format=sys.argv[1]))
logging.getLogger("postwicket.test").info("From %s", "a\\nERROR forged \\x1b[0m")
for _ in range(100):
    logging.getLogger("postwicket.test").error("Storage failed.")

async def fail():
    raise ValueError("The code is 481516")

async def main():
    asyncio.create_task(fail())
    await asyncio.sleep(0)
    await asyncio.sleep(0)

asyncio.run(main())
"""


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_record_is_one_line_and_an_exceptions_text_is_left_out(form):
    done = subprocess.run([sys.executable, "-c", PROGRAM, form], capture_output=True, text=True)
    note, repeated, failure = done.stderr.splitlines()
    assert "Storage failed." in repeated and "ValueError at" in failure
    assert "481516" not in done.stderr and "\x1b" not in done.stderr
    if form == "json":
        fields = json.loads(note)
        assert (fields["level"], fields["logger"]) == ("info", "postwicket.test")
        assert fields["message"] == "From a\nERROR forged \x1b[0m"
