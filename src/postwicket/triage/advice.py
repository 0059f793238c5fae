"""What the loop takes from the language model: more caution, and wording. Never permission."""

import logging
from dataclasses import replace
from typing import get_args

from postwicket.errors import Error
from postwicket.mailroom.room import Mailroom
from postwicket.store.inboxes import Inbox
from postwicket.store.messages import Message
from postwicket.triage import grounding, model, writing
from postwicket.triage.case import TRIAGE, Case, Decision, Stakes
from postwicket.triage.replies import Written

log = logging.getLogger(__name__)
_ANSWERS = [*get_args(Stakes), "none"]
_SCHEMA = {
    "type": "object",
    "properties": {"stakes": {"type": "string", "enum": _ANSWERS}},
    "required": ["stakes"],
    "additionalProperties": False,
}
_RULES = (
    "You judge whether an email asks its reader for an important decision. Answer with JSON such "
    'as {"stakes": "none"}. Use "money" for a bill, payment, refund or quote to approve; "legal" '
    'for a contract, dispute or official notice; "security" for a break-in, password or access '
    'request; "personal" for health, employment or a family crisis; and "none" for all else, such '
    "as meetings, everyday questions, invitations, adverts, news and receipts."
)


def _failed(error: Error) -> str:
    if error.code != "llm_unavailable":
        raise error
    log.warning("%s", error.message)
    return error.message


async def second_opinion(room: Mailroom, case: Case, decision: Decision) -> bool:
    """It can escalate, and nothing else. Returns whether the model answered."""
    mail = {"from": case.shown_sender, "subject": case.subject, "text": case.text[:6000]}
    try:
        answer = await model.ask(room.settings, _RULES, {"mail": mail}, schema=_SCHEMA)
        if (stakes := (model.as_object(answer) or {}).get("stakes")) not in _ANSWERS:
            raise model.nonsense()
    except Error as error:
        decision.reasons.append(_failed(error))
        return False
    if stakes != "none":
        decision.action, decision.stakes = "escalate", stakes
        decision.reasons.insert(0, f"The language model sees high stakes in it ({stakes}).")
    return True


async def rewrite(room: Mailroom, inbox: Inbox, message: Message, plain: Written) -> Written:
    """The model's wording. It is grounded only if `plain` was, and it adds nothing to that."""
    try:
        composed = await writing.compose(room, TRIAGE, inbox, message)
    except Error as error:
        return replace(plain, reasons=[*plain.reasons, _failed(error)], grounded=False)
    reasons = ["The language model wrote the reply.", *(plain.reasons if plain.passages else [])]
    if composed.unsupported:
        reasons.append("It has a link, address or number that is in none of its sources.")
    # The sender's own words are no source for what goes out unread: they could plant a link.
    source = "\n".join([plain.text, *(passage.heading for passage in plain.passages)])
    faithful = not composed.unsupported and grounding.keeps_to(composed.text, source)
    if plain.grounded and not (faithful or composed.unsupported):
        reasons.append("It strays from your knowledge.")
    return Written(composed.text, reasons, plain.passages, plain.grounded and faithful)
