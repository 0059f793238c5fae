"""An inbox agent on Strands Agents, with a local model.

pip install ".[llm]" && ollama pull llama3.2
export POSTWICKET_API_KEY=mr_...
python examples/inbox_strands.py
"""

from strands import Agent
from strands.models.ollama import OllamaModel

from postwicket.integrations import Toolkit
from postwicket.integrations.strands import email_tools

TASK = "Read the unread email. Answer simple questions, and ask a person about anything else."


def run(task, model):
    with Toolkit.create("assistant") as toolkit:
        print(f"Inbox: {toolkit.address}")
        agent = Agent(
            model,
            system_prompt=toolkit.instructions,
            tools=email_tools(toolkit),
            callback_handler=None,
        )
        return str(agent(task)).strip()


if __name__ == "__main__":
    print(run(TASK, OllamaModel("http://127.0.0.1:11434", model_id="llama3.2")))
