"""The one way to call a tool, whichever door the call came through."""

from collections.abc import Awaitable, Callable
from typing import Any

from postwicket import toolspec
from postwicket.errors import Error
from postwicket.tools import acting, escalating, reading, show, waiting
from postwicket.tools.run import Run

_WORK: dict[type[toolspec.Tool], Callable[[Run, Any], Awaitable[show.Shown]]] = {
    toolspec.ListMessages: reading.list_messages,
    toolspec.ReadMessage: reading.read_message,
    toolspec.ReadThread: reading.read_thread,
    toolspec.SearchMessages: reading.search_messages,
    toolspec.ReadAttachment: reading.read_attachment,
    toolspec.WaitForEmail: waiting.wait_for_email,
    toolspec.GetVerificationCode: waiting.get_verification_code,
    toolspec.SendEmail: acting.send_email,
    toolspec.ReplyToEmail: acting.reply_to_email,
    toolspec.CreateDraft: acting.create_draft,
    toolspec.LabelMessage: acting.label_message,
    toolspec.EscalateToHuman: escalating.escalate_to_human,
}


async def call(run: Run, name: str, arguments: object) -> str:
    """The JSON that the model is to read. A refusal raises."""
    tool = toolspec.named(name)
    run.actor.require(tool.permission)
    if tool.sends and not run.max_sends:
        raise Error(403, "sending_disabled", "Not sent: this run may not send. Use create_draft.")
    return show.as_json(await _WORK[tool](run, tool.parse(arguments)))
