"""Scripted models for each agent framework.

A script is a generator. It yields `(tool, arguments)`, is sent the `Seen` that the framework gave
its model, and returns the model's last words.
"""

import json
from dataclasses import dataclass


@dataclass
class Seen:
    text: str
    is_error: bool

    @property
    def data(self):
        return json.loads(self.text)

    @property
    def code(self):
        """Why it was refused."""
        assert self.is_error, self.text
        return self.data["error"]["code"]


class Script:
    def __init__(self, steps):
        self.steps, self.turn, self.words, self.offered = steps, 0, None, None

    def next(self, see):
        """The next call, or None at the end. `see()` reads the last call's result."""
        self.turn += 1
        try:
            return self.steps.send(see() if self.turn > 1 else None)
        except StopIteration as end:
            self.words = end.value or "Done."
            return None

    def play(self, call):
        """With no framework: `call(tool, arguments)` gives a `Seen`."""
        step = self.next(None)
        while step:
            step = self.next(lambda step=step: call(*step))


def openai_agents(script):
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def respond(call):
        def see():
            text = call.input[-1]["output"]
            return Seen(text, text.startswith('{"error":'))  # This SDK has no flag.

        script.offered = {tool.name: tool.params_json_schema for tool in call.tools}
        step = script.next(see)
        said = function_call(*step, call_id=str(script.turn)) if step else None
        return [said or assistant_message(script.words)]

    class Endless(ScriptedModel):
        async def get_response(self, *args, **kwargs):
            self.enqueue(ModelStep.respond(respond))
            return await super().get_response(*args, **kwargs)

    return Endless()


def strands(script):
    from strands.models import Model

    class Scripted(Model):
        def update_config(self, **config): ...

        def get_config(self):
            return {}

        def structured_output(self, *args, **kwargs):
            raise NotImplementedError

        async def stream(self, messages, tool_specs=None, *args, **kwargs):
            def see():
                result = messages[-1]["content"][0]["toolResult"]
                return Seen(result["content"][0]["text"], result["status"] == "error")

            script.offered = {spec["name"]: spec["inputSchema"]["json"] for spec in tool_specs}
            yield {"messageStart": {"role": "assistant"}}
            if step := script.next(see):
                use = {"name": step[0], "toolUseId": f"use{script.turn}"}
                yield {"contentBlockStart": {"start": {"toolUse": use}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(step[1])}}}}
            else:
                yield {"contentBlockDelta": {"delta": {"text": script.words}}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "tool_use" if step else "end_turn"}}

    return Scripted()


def langchain(script):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.utils.function_calling import convert_to_openai_function

    class Scripted(BaseChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, tools, **kwargs):
            script.offered = {t.name: convert_to_openai_function(t)["parameters"] for t in tools}
            return self

        def _generate(self, messages, *args, **kwargs):
            step = script.next(lambda: Seen(messages[-1].content, messages[-1].status == "error"))
            calls = [{"name": step[0], "args": step[1], "id": str(script.turn)}] if step else []
            said = AIMessage(script.words or "", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=said)])

    return Scripted()


def pydantic_ai(script):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def respond(messages, info):
        last = messages[-1].parts[-1]
        script.offered = {t.name: t.parameters_json_schema for t in info.function_tools}
        step = script.next(lambda: Seen(last.content, last.outcome == "failed"))
        return ModelResponse([ToolCallPart(*step) if step else TextPart(script.words)])

    return FunctionModel(respond)


def lauren(script):
    from lauren_ai import Completion, LLMConfig, LLMModule, TokenUsage

    config, mock = LLMConfig.for_testing()
    complete = mock.complete

    async def respond(messages, **options):
        def see():
            result = messages[-1]["content"][0]
            return Seen(result["content"], bool(result.get("is_error")))

        script.offered = {tool["name"]: tool["input_schema"] for tool in options["tools"]}
        if step := script.next(see):
            mock.queue_tool_use(*step)
        else:
            usage = TokenUsage(1, 1)
            mock.queue_response(Completion("end", "mock", script.words, [], "end_turn", usage))
        return await complete(messages, **options)

    mock.complete = respond
    return LLMModule.for_root(config, transport_override=mock)
