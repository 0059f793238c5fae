"""What checking a sender yields."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "fail", "unverified"]


@dataclass(frozen=True, slots=True)
class Authentication:
    """The results in the words of RFC 8601 §2.7 ("none" if unchecked), and what they add up to.

    `pass`: SPF or DKIM vouches for the From domain, with alignment, whether or not it publishes
    DMARC. `fail`: DMARC failed, SPF failed with no aligned DKIM, the mail claims one of our own
    domains without proof, or it has no single From address. `unverified`: neither is known.
    """

    spf: str = "none"
    dkim: str = "none"
    dmarc: str = "none"
    dkim_domains: tuple[str, ...] = ()  # Whose signatures were found good.
    verdict: Verdict = "unverified"
    reason: str | None = None  # Why it did not pass. It quotes nothing that the sender wrote.


UNVERIFIED = Authentication()
