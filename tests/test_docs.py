"""The manual is run, as far as it can be, and checked against the code where it cannot."""

import ast
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from postwicket.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda p: str(p.relative_to(ROOT)))


def blocks(page, *languages):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^ *```(?:{'|'.join(languages)})\n(.*?)^ *```", text)


def command_lines(page, *languages):
    found = re.findall(
        r"(?m)^ *(?:\$ )?(?:\w+=\S+ )*postwicket (.*)", "".join(blocks(page, *languages))
    )
    return [shlex.split(line, comments=True) for line in found]


def test_the_reference_is_current():
    made = runpy.run_path(ROOT / "docs/reference.py")["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == made, "run `make docs`"


@each_page
def test_links_settings_commands_and_imports_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = (
            re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8")) if anchor else [""]
        )
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    known = source + (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in re.findall(r"POSTWICKET_[A-Z_]+", text) if name not in known] == []

    for words in command_lines(page, "sh", "console"):
        command = typer.main.get_command(app)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options

    for block in blocks(page, "python"):
        imports = [node for node in ast.parse(block).body if isinstance(node, ast.ImportFrom)]
        exec(compile(ast.Module(imports, []), page.name, "exec"), {})


@pytest.mark.parametrize("name", ["sending", "alerts", "events"])
def test_console_sessions_run(start, name):
    pw, lines = start(), command_lines(ROOT / f"docs/{name}.md", "console")
    assert lines
    for words in lines:
        assert pw.cli(*words).stdout


@pytest.mark.parametrize(("name", "printed"), [("README.md", "It works.\n"), ("docs/api.md", "")])
def test_the_first_program_runs(start, name, printed):
    pw = start()
    env = pw.environment() | {"POSTWICKET_URL": pw.url, "POSTWICKET_API_KEY": pw.key()}
    program = blocks(ROOT / name, "python")[0]
    assert subprocess.check_output([sys.executable, "-c", program], env=env, text=True) == printed
    assert pw.call("GET", "/v1/messages", direction="inbound")["data"]


def test_the_readmes_own_test_passes(tmp_path):
    (tmp_path / "test_it.py").write_text(blocks(ROOT / "README.md", "python")[1])
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:schemathesis"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
