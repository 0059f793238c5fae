"""How labels and metadata are changed, on anything that has them."""

import re
from collections.abc import Iterable

from postwicket.errors import invalid
from postwicket.store.inboxes import Metadata

MAX_LABELS = 50
MAX_METADATA_KEYS = 50
_LABEL = re.compile(r"[^,\x00-\x1f]{1,64}")
_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def relabel(labels: Iterable[str], add: Iterable[str], remove: Iterable[str] = ()) -> list[str]:
    added, removed = [label.strip() for label in add], {label.strip() for label in remove}
    for label in added:
        if not _LABEL.fullmatch(label):
            raise invalid("A label has 1 to 64 characters, with no comma or line break.")
    result = [label for label in dict.fromkeys([*labels, *added]) if label not in removed]
    if added and len(result) > MAX_LABELS:
        raise invalid(f"There can be up to {MAX_LABELS} labels.")
    return result


def merge(metadata: Metadata, patch: Metadata | None) -> Metadata:
    """A null value removes its key."""
    for name, value in (patch or {}).items():
        if not _KEY.fullmatch(name):
            raise invalid(
                "A metadata key has 1 to 64 letters, digits, dots, dashes or underscores."
            )
        if isinstance(value, str) and len(value) > 1000:
            raise invalid(f"The metadata value of {name} is longer than 1,000 characters.")
    merged: Metadata = {k: v for k, v in (metadata | (patch or {})).items() if v is not None}
    if len(merged) > MAX_METADATA_KEYS:
        raise invalid(f"Metadata holds up to {MAX_METADATA_KEYS} keys.")
    return merged
