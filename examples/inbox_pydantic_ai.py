"""An inbox agent on Pydantic AI, with a local model.

pip install ".[pydantic-ai]" "pydantic-ai-slim[openai]" && ollama pull llama3.2
export POSTWICKET_API_KEY=mr_... OLLAMA_BASE_URL=http://127.0.0.1:11434/v1
python examples/inbox_pydantic_ai.py
"""

from pydantic_ai import Agent

from postwicket.integrations import Toolkit
from postwicket.integrations.pydantic_ai import email_tools

TASK = "Read the unread email. Answer simple questions, and ask a person about anything else."


def run(task, model):
    with Toolkit.create("assistant") as toolkit:
        print(f"Inbox: {toolkit.address}")
        agent = Agent(model, instructions=toolkit.instructions, tools=email_tools(toolkit))
        return agent.run_sync(task).output


if __name__ == "__main__":
    print(run(TASK, "ollama:llama3.2"))
