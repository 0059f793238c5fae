"""Chat and push services, through Apprise."""

import asyncio
import logging
from typing import Any

from postwicket.errors import Error, invalid
from postwicket.notify.summary import Summary

# Its log lines can hold a channel's URL, and so its credentials.
logging.getLogger("apprise").setLevel(logging.CRITICAL)


def _service(url: str) -> Any:
    import apprise

    # With emoji codes off, text stays text.
    asset = apprise.AppriseAsset(app_id="Postwicket", interpret_emojis=False, async_mode=False)
    if not (service := apprise.Apprise.instantiate(url.strip(), asset=asset)):
        example = "ntfy://ntfy.sh/my-topic or a Slack webhook's URL"
        raise invalid(f"Apprise does not understand that URL. Give one such as {example}.")
    return service


async def name_of(url: str) -> str:
    """The service's name. It says nothing of the credentials."""
    return str((await asyncio.to_thread(_service, url)).service_name)


def _notify(url: str, summary: Summary) -> bool:
    import apprise

    sender = apprise.Apprise(_service(url))
    return bool(sender.notify(summary.body, summary.title, body_format=apprise.NotifyFormat.TEXT))


async def post(url: str, summary: Summary) -> None:
    if not await asyncio.to_thread(_notify, url, summary):
        raise Error(502, "channel_failed", "The channel did not take the alert. Check its URL.")
