"""The rules in force: those of the rules file, and those added through the API."""

import logging
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from postwicket.errors import Error, invalid
from postwicket.settings import Settings
from postwicket.triage.rules import Rule, RuleAction, read_rules

log = logging.getLogger(__name__)
_Values = list[str]
_Conditions = TypedDict(
    "_Conditions",
    {"from": _Values, "inbox": _Values, "list": _Values, "subject": _Values, "text": _Values},
    total=False,
)


class ShownRule(_Conditions):
    id: str | None  # None for a rule of the file, which is changed there.
    source: Literal["file", "api"]
    name: str | None
    action: RuleAction
    even_high_stakes: bool


class ShownGuard(TypedDict):
    name: str
    reason: str


class Rulebook(TypedDict):
    data: list[ShownRule]
    guards: list[ShownGuard]  # Built in: each keeps a reply from going out by itself.
    file: str
    problem: str | None  # A mistake in the file as it is now.


@dataclass
class RulesFile:
    """Read again when it changes. While it has a mistake, its last good rules stay in force."""

    path: Path
    required: bool
    rules: list[Rule] = field(default_factory=list)
    problem: str | None = None
    _seen: object = None

    def refresh(self) -> None:
        try:
            status = self.path.stat()
            version: object = (status.st_mtime_ns, status.st_size)
        except OSError:
            version = "absent"
        if version == self._seen:
            return
        try:
            absent = version == "absent" and not self.required
            self.rules, self.problem = [] if absent else read_rules(self.path), None
        except Error as error:
            self.problem = error.message
            if self._seen:
                log.error("No reply goes out by itself until this is mended. %s", self.problem)
        self._seen = version


_file_at = cache(RulesFile)


def rules_file(settings: Settings) -> RulesFile:
    file = _file_at(settings.rules or settings.data / "rules.toml", bool(settings.rules))
    file.refresh()
    return file


def file_rules(settings: Settings) -> list[Rule]:
    """For a start, when there are no last good rules: a mistake raises."""
    if (file := rules_file(settings)).problem:
        raise invalid(file.problem, "invalid_rules")
    return file.rules
