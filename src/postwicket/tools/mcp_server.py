"""The tools as an MCP server, for HTTP and for stdio. Importing `mcp` is slow: do it on use."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from postwicket.errors import Error
from postwicket.toolspec import TOOLS, Result, Tool, instructions, named

_VERSION = version("postwicket")
# Clients give a call 60 seconds by default, and the model must still hear why nothing came.
MAX_WAIT = 55


@cache
def _described(tool: type[Tool]) -> types.Tool:
    # Mail that has left cannot be taken back. Nothing else here destroys anything.
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=tool.sends, open_world_hint=True
    )
    return types.Tool(
        name=tool.name,
        title=tool.name.replace("_", " ").capitalize(),
        description=tool.description(),
        input_schema=tool.parameters(),
        annotations=hints,
    )


def _in_time(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    with suppress(Error):  # The call itself says what is wrong.
        if named(name).parse(arguments).model_dump().get("timeout_seconds", 0) > MAX_WAIT:
            return arguments | {"timeout_seconds": MAX_WAIT}
    return arguments


def build(
    address: str, tools: Sequence[type[Tool]], call: Callable[[str, Any], Awaitable[Result]]
) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(
        context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        result = await call(params.name, _in_time(params.name, params.arguments or {}))
        content = types.TextContent(type="text", text=result.text)
        return types.CallToolResult(content=[content], is_error=result.is_error)

    def schema(name: str) -> dict[str, Any] | None:
        """Without this, the library lists every tool to answer each call."""
        return _described(TOOLS[name]).input_schema if name in TOOLS else None

    return Server(
        "postwicket",
        version=_VERSION,
        instructions=instructions(address),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=schema,
    )


async def over_stdio(server: Server[Any]) -> None:
    from mcp.server.stdio import stdio_server

    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
