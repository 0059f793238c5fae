"""An inbox agent on LangChain, with a local model.

pip install ".[langchain]" langchain langchain-ollama && ollama pull llama3.2
export POSTWICKET_API_KEY=mr_...
python examples/inbox_langchain.py
"""

from langchain.agents import create_agent

from postwicket.integrations import Toolkit
from postwicket.integrations.langchain import email_tools

TASK = "Read the unread email. Answer simple questions, and ask a person about anything else."


def run(task, model):
    with Toolkit.create("assistant") as toolkit:
        print(f"Inbox: {toolkit.address}")
        agent = create_agent(model, email_tools(toolkit), system_prompt=toolkit.instructions)
        return agent.invoke({"messages": [("user", task)]})["messages"][-1].text


if __name__ == "__main__":
    print(run(TASK, "ollama:llama3.2"))
