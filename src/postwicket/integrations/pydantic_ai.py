"""The tools for Pydantic AI. Needs the `pydantic-ai` extra."""

from typing import Any

from pydantic_ai import Tool
from pydantic_ai.exceptions import ToolFailed

from postwicket import toolspec
from postwicket.integrations.toolkit import Toolkit


def _wrap(toolkit: Toolkit, tool: type[toolspec.Tool]) -> Tool[Any]:
    async def invoke(**arguments: Any) -> str:
        result = await toolkit.acall(tool.name, arguments)
        if result.is_error:
            raise ToolFailed(result.text)  # A second ModelRetry would end the run.
        return result.text

    return Tool.from_schema(invoke, tool.name, tool.description(), tool.parameters())


def email_tools(toolkit: Toolkit) -> list[Tool[Any]]:
    return [_wrap(toolkit, tool) for tool in toolkit.tools]
