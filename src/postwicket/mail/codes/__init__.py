"""Finds the one-time code or link in a mail. The rules are described in docs/codes.md."""

from postwicket.mail.codes.verification import find_verification

__all__ = ["find_verification"]
