"""The labels that state facts about a message. Callers can neither forge nor remove them."""

from collections.abc import Iterable

from postwicket.errors import invalid

BLOCKED = "blocked"
CAPTURED = "captured"
UNKNOWN = "outcome-unknown"
PARTLY_FAILED = "partly-failed"
UNREADABLE = "unparsed"
BACKLOG = "backlog"
IMPORTED = "imported"
AGENT_NOTE = "ai:agent-note"
INJECTION = ("local:injection-risk", "ai:injection-risk")
PHISHING = "ai:phishing"
NOT_FULLY_SCREENED = "local:not-fully-screened"
ATTACHMENT_WITHHELD = "local:attachment-withheld"

# As tags: what waits and claims pass over.
NOT_NEWS = (f"label:{IMPORTED}", f"label:{AGENT_NOTE}")
RISKY = frozenset({*INJECTION, PHISHING, ATTACHMENT_WITHHELD, "spf-fail", "dmarc-fail"})
_FACTS = RISKY | {
    BLOCKED,
    CAPTURED,
    UNKNOWN,
    PARTLY_FAILED,
    UNREADABLE,
    BACKLOG,
    IMPORTED,
    AGENT_NOTE,
    NOT_FULLY_SCREENED,
}


def refuse_facts(labels: Iterable[str]) -> None:
    for label in labels:
        if label.strip() in _FACTS:
            raise invalid(f"The label {label.strip()} is set by the server alone.")
