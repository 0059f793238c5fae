"""An inbox agent on the OpenAI Agents SDK.

pip install ".[openai-agents]"
export POSTWICKET_API_KEY=mr_... OPENAI_API_KEY=sk-...
python examples/inbox_openai_agents.py "Tell me what is new"
"""

import os
import sys

from agents import Agent, RunConfig, Runner

from postwicket.integrations.openai_agents import EMAIL_TOOLS, EmailContext

TASK = "Read the unread email. Answer simple questions, and ask a person about anything else."
# Or a call to a tool that the model was not given would end the run.
CONFIG = RunConfig(tool_not_found_behavior="return_error_to_model")


def run(task, model):
    with EmailContext.create("assistant", max_sends=3) as context:
        print(f"Inbox: {context.address}")
        agent = Agent("Inbox", instructions=context.instructions, tools=EMAIL_TOOLS, model=model)
        return Runner.run_sync(
            agent, task, context=context, run_config=CONFIG, max_turns=30
        ).final_output


if __name__ == "__main__":
    print(run(" ".join(sys.argv[1:]) or TASK, os.environ.get("OPENAI_MODEL")))
