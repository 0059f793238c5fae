import os
import re

from rigs.server import command


def test_the_demo_shows_all_four_outcomes_and_ignores_a_real_setup(tmp_path):
    real = {"POSTWICKET_DATA": str(tmp_path), "POSTWICKET_DATABASE_URL": "not a database"}
    done = command("demo", "--once", env=os.environ | real)
    assert done.returncode == 0, done.stderr
    assert re.search(r"10 in all: \d escalated, \d drafted, 1 replied, \d filed\.", done.stdout)
    assert "The studio is open Tuesday to Friday" in done.stdout
    assert list(tmp_path.iterdir()) == []
