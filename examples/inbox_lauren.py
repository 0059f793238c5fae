"""An inbox agent on Lauren AI, with a local model.

pip install ".[lauren]" && ollama pull llama3.2
export POSTWICKET_API_KEY=mr_...
python examples/inbox_lauren.py
"""

import asyncio

from lauren import LaurenFactory, module
from lauren_ai import AgentModule, AgentRunner, LLMConfig, LLMModule, agent, use_tools

from postwicket.integrations import Toolkit
from postwicket.integrations.lauren import email_tools

TASK = "Read the unread email. Answer simple questions, and ask a person about anything else."


def run(task, model):
    """`model` is an LLMModule."""
    with Toolkit.create("assistant") as toolkit:
        print(f"Inbox: {toolkit.address}")

        @agent(model=None, system=toolkit.instructions, max_turns=30)
        @use_tools(*email_tools(toolkit))
        class InboxAgent: ...

        @module(imports=[model, AgentModule.for_root(agents=[InboxAgent], imports=model)])
        class App: ...

        async def main():
            runner = await LaurenFactory.create(App).container.resolve(AgentRunner)
            return (await runner.run(InboxAgent(), task)).content

        return asyncio.run(main())


if __name__ == "__main__":
    print(run(TASK, LLMModule.for_root(LLMConfig.for_ollama("llama3.2"))))
