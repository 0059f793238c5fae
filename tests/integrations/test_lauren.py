import asyncio
import json

import pytest
from lauren import LaurenFactory, module
from lauren_ai import AgentModule, AgentRunner, Completion, TokenUsage, agent, use_tools
from lauren_ai.testing import TestClient as Client

from postwicket.backends import backend_from_url
from postwicket.integrations.lauren import EmailBackend, EmailDispatchTool, InMemoryEmailBackend
from rigs import scripts
from rigs.relay import Relay


def letter(body="Hello", to="dana@example.org", subject="Hi"):
    return {"to": to, "subject": subject, "body": body}


def run(tool, *letters):
    """The results of one agent run that tries each letter."""
    results = []

    @agent(model=None, system="Notify.")
    @use_tools(tool)
    class Notifier:
        async def on_tool_result(self, result, context):
            results.append(json.loads(result.content))
            assert result.is_error != results[-1]["sent"]

    client = Client(Notifier())
    for one in letters:
        client.mock.queue_tool_use("email_dispatch_tool", one)
    client.mock.queue_response(Completion("end", "mock", "Done.", [], "end_turn", TokenUsage(1, 1)))
    assert client.run("Go.").content == "Done."
    return results


def test_mail_reaches_the_backend_with_its_addresses_read_properly():
    backend = InMemoryEmailBackend()
    tool = EmailDispatchTool(backend=backend, from_addr="bot@example.com")
    [result] = run(tool, letter(to='"Doe, Jane" <j@example.com>, k@example.com'))
    assert result == {"sent": True, "recipients": ["j@example.com", "k@example.com"]}
    assert [(one.from_addr, one.body) for one in backend.sent] == [("bot@example.com", "Hello")]


def test_with_no_backend_nothing_is_called_sent_even_as_a_class_in_an_app():
    def steps():
        seen = yield "email_dispatch_tool", letter()
        assert seen.is_error and seen.data["sent"] is False and "no backend" in seen.text

    @agent(model=None, system="Notify.")
    @use_tools(EmailDispatchTool)
    class Notifier: ...

    llm = scripts.lauren(script := scripts.Script(steps()))

    @module(imports=[llm, AgentModule.for_root(agents=[Notifier], imports=llm)])
    class App: ...

    async def main():
        runner = await LaurenFactory.create(App).container.resolve(AgentRunner)
        await runner.run(Notifier(), "Go.")

    asyncio.run(main())
    assert script.words


@pytest.mark.parametrize(
    "bad",
    [
        letter(to=" , "),
        letter(to="dana"),
        letter(to="dana@example.org\r\nBcc: eve@example.net"),
        letter(to="dana@example.org, eve@example.org.example.net"),
        letter(subject="Hi\r\nBcc: eve@example.net"),
        letter(body=None),
    ],
)
def test_bad_or_unlisted_mail_is_refused_and_costs_nothing(bad):
    backend = InMemoryEmailBackend()
    results = run(EmailDispatchTool(backend, max_sends=1, allow=["example.org"]), bad, letter())
    assert [result["sent"] for result in results] == [False, True] and len(backend.sent) == 1


def test_a_refusal_names_this_tools_own_arguments():
    [result] = run(EmailDispatchTool(InMemoryEmailBackend()), letter(body=""))
    assert result["error"].startswith("body: ") and "text" not in result["error"]


def test_the_budget_is_for_each_run_and_a_retry_sends_once():
    backend = InMemoryEmailBackend()
    tool = EmailDispatchTool(backend, max_sends=2)
    results = run(tool, *map(letter, "AABC"))
    assert [result["sent"] for result in results] == [True, True, True, False]
    run(tool, letter("D"))
    assert [one.body for one in backend.sent] == ["A", "B", "D"]


def test_parallel_calls_keep_to_the_budget_with_a_backend_of_another_base_class():
    class Slow:
        sent = 0

        async def send(self, email):
            await asyncio.sleep(0)
            self.sent += 1
            return True

    async def main(tool):
        await asyncio.gather(*(tool.run(None, **letter(body)) for body in "AABCDE"))

    asyncio.run(main(EmailDispatchTool(backend := Slow())))
    assert backend.sent == 3


def test_a_failure_can_be_tried_again_but_an_unknown_outcome_cannot():
    class Failing(EmailBackend):
        tries = 0

        async def send(self, email):
            self.tries += 1
            if self.tries == 1:
                return False
            raise OSError("password=hunter2")

    results = run(EmailDispatchTool(backend := Failing()), letter(), letter(), letter())
    assert "refused" in results[0]["error"] and "may have been sent" in results[2]["error"]
    assert backend.tries == 2 and "hunter2" not in str(results)


def test_mail_goes_out_over_smtp_in_run_after_run():
    with Relay() as relay:
        tool = EmailDispatchTool(backend_from_url(relay.url), from_addr="bot@example.com")
        assert [run(tool, letter(body))[0]["sent"] for body in "AB"] == [True, True]
        assert len(relay.accepted) == 2
