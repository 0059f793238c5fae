"""An agent signs up at a local site, with a temporary inbox that cannot send.

pip install ".[openai-agents]"
export POSTWICKET_API_KEY=mr_... OPENAI_API_KEY=sk-...
python examples/signup_agent.py
"""

import os

import httpx
import signup_site
from agents import Agent, RunConfig, Runner, function_tool

from postwicket.integrations.openai_agents import EMAIL_TOOLS, EmailContext

# Or a call to a tool that the model was not given would end the run.
CONFIG = RunConfig(tool_not_found_behavior="return_error_to_model")


def run(site_url, model):
    # The inbox is made first, so the code is found however soon it comes.
    with EmailContext.temporary() as context:

        def submit(path, **fields):
            form = {"email": context.address, **fields}
            return httpx.post(site_url + path, data=form, trust_env=False).text

        @function_tool
        def sign_up() -> str:
            """Submit the site's sign-up form with your address."""
            return submit("/signup")

        @function_tool
        def confirm(code: str) -> str:
            """Enter the code that the site emailed."""
            return submit("/confirm", code=code)

        tools = [sign_up, confirm, *EMAIL_TOOLS]
        agent = Agent("Sign-up", instructions=context.instructions, tools=tools, model=model)
        task = "Sign up at fernleaf.test, and confirm the account."
        return Runner.run_sync(agent, task, context=context, run_config=CONFIG).final_output


if __name__ == "__main__":
    with signup_site.running(smtp_port=2525) as site:
        print(run(site.url, os.environ.get("OPENAI_MODEL")))
