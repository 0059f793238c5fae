"""The SMTP listener. It says 250 only once the mail is on disk."""

from postwicket.inbound.smtp.listener import Listener

__all__ = ["Listener"]
