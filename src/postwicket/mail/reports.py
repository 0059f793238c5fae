"""Recognise bounces and complaints."""

from postwicket.mail.records import Parsed, Report


def find_report(raw: bytes, mail: Parsed, text: str, null_sender: bool) -> Report | None:
    """The bounce or complaint that this mail is."""
    from postwicket.mail.parse import parse, part_bytes

    for part in mail.parts:
        if part.content_type == "message/delivery-status":
            status = parse(
                part_bytes(raw, part.index).replace(b"\r\n", b"\n").replace(b"\n\n", b"\n")
            )
            if code := status.header("status"):
                who = status.header("final-recipient").rpartition(";")[2].strip().lower()
                return Report("hard_bounce" if code[0] == "5" else "soft_bounce", who or None, code)
    return None
