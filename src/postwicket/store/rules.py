"""The triage rules that were added through the API. Those of the rules file stay in the file."""

from dataclasses import dataclass
from typing import Any

from postwicket.store.rows import Rows


@dataclass(slots=True)
class StoredRule:
    id: str
    fields: dict[str, Any]


rules = Rows(StoredRule, "triage_rules", "id")
