"""CPU time to sign a message and to check its sender, against a DNS server on loopback.

python -m bench.sender_checks
"""

import asyncio
import sys
import time
from pathlib import Path

from postwicket.mailauth.checks import SenderChecks
from postwicket.mailauth.signing import new_dkim_key, sign

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from rigs.dns import Dns

HEAD = b"Received: from a by b\r\n" * 8 + b"From: ann@shop.test\r\nSubject: Hello\r\n\r\n"
LINE = b"    <td class='x'>some words in a line of mail that is  long enough</td>\r\n"
BODIES = {
    "2 KB": (LINE * 27, 500),
    "25 KB": (LINE * 340, 500),
    "25 MB": (LINE * 340_000, 2),
    "25 MB of spaces": (b" " * 25_000_000 + b"x", 2),
}


async def measure(resolver: str, key: str) -> None:
    checks = SenderChecks(resolver)

    async def check(raw: bytes) -> None:
        found = await checks.check(raw, ip="192.0.2.1", helo="shop.test", mail_from="a@shop.test")
        assert (found.spf, found.dkim, found.dmarc) == ("pass", "pass", "pass")

    await check(sign(HEAD, "shop.test", "s1", key))  # Fills the caches.
    for name, (body, rounds) in BODIES.items():
        start = time.process_time()
        messages = [sign(HEAD + body, "shop.test", "s1", key) for _ in range(rounds)]
        signed = time.process_time()
        for raw in messages:
            await check(raw)
        signing, checking = signed - start, time.process_time() - signed
        print(
            f"{name}: check {checking / rounds * 1e3:.2f} ms, sign {signing / rounds * 1e3:.2f} ms"
        )


if __name__ == "__main__":
    private, public = new_dkim_key()
    with Dns(ttl=3600) as zone:
        zone.set("shop.test", "TXT", "v=spf1 ip4:192.0.2.1 -all")
        zone.set("_dmarc.shop.test", "TXT", "v=DMARC1; p=reject")
        zone.set("s1._domainkey.shop.test", "TXT", public)
        asyncio.run(measure(zone.address, private))
