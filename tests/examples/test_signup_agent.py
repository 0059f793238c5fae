import runpy
from pathlib import Path

from rigs import scripts

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_an_agent_signs_up_with_a_temporary_inbox(pw, monkeypatch):
    def steps():
        yield "sign_up", {}
        found = yield "get_verification_code", {"sender": "fernleaf.test"}
        assert "send_email" in (yield "send_email", {"text": found.data["code"]}).text
        return (yield "confirm", {"code": found.data["code"]}).text

    monkeypatch.setenv("POSTWICKET_URL", pw.url)
    monkeypatch.setenv("POSTWICKET_API_KEY", pw.key())
    monkeypatch.syspath_prepend(EXAMPLES)
    example, script = runpy.run_path(str(EXAMPLES / "signup_agent.py")), scripts.Script(steps())
    with example["signup_site"].running(pw.smtp_port) as site:
        assert "account is ready" in example["run"](site.url, scripts.openai_agents(script))
    assert len(site.members) == 1 and "send_email" not in script.offered
