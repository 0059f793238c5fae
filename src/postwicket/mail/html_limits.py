"""The name under which web/frames.py imports html/limits.py."""

from postwicket.mail.html.limits import within_limits

__all__ = ["within_limits"]
