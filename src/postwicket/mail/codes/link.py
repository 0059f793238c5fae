"""Picks the one-time link: the one whose label, sentence or path asks best to be used."""

from postwicket.mail.codes.body import Found
from postwicket.mail.codes.places import Place, places
from postwicket.mail.codes.topic import Context, Topic
from postwicket.mail.codes.urls import is_tracked, names_its_token
from postwicket.mail.codes.words import ACTIONS

PASS = 5.0
PLAINLY = 0.8  # Of `_asks`: the words leave little doubt.

_RESETS = frozenset({"reset", "password"})
_CONFIRMS = frozenset({"verify", "confirm"})


def find_links(context: Context, *, has_code: bool) -> list[Found]:
    """The links that pass, best first. Unquoted beats quoted, and the earlier wins a tie."""
    body = context.body
    if not (body.urls or body.links):
        return []
    passed = []
    for place in places(body, wants_first=not has_code and _is_announced(context.topic(0))):
        topic, quoted = context.topic(place.end), body.is_quoted(place.end - 1)
        if (quoted and topic.conversation) or _is_for_something_else(place, topic, has_code):
            continue
        points = _word_points(place, topic, has_code) + _mail_points(place, topic, has_code)
        if points >= PASS:
            sentence = body.excerpt(place.start, place.end)
            kinds = place.label | place.before | place.path
            passed.append(Found(not quoted, points - PASS, place.url, sentence, kinds))
    return sorted(passed, key=Found.rank, reverse=True)


def _is_announced(topic: Topic) -> bool:
    """Whether the subject asks for a click, so that the main button is it by any name."""
    if topic.subject & {"code", "otp", "notice"}:
        return False
    return topic.brief and _asks(topic.subject, topic) >= PLAINLY


def _asks(kinds: set[str], topic: Topic) -> float:
    """How plainly these words ask to verify, reset or sign in, from 0 to 1."""
    if kinds & {"verify", "reset", "invite"}:
        return 1
    if "confirm" in kinds:
        about = {"account", "sign_up", "sign_in"}
        return 1 if kinds & about else PLAINLY if topic.kinds & about else 0.4
    if not (kinds & ACTIONS or {"once", "click"} <= kinds):
        return 0
    # Any mail may say "Log in" on a tracked button. One that signs you in says more.
    fleeting = topic.kinds & {"once", "caution"} or {"expiry", "minute"} <= topic.kinds
    wanted = topic.subject & (ACTIONS | {"once"})
    urged = "expiry" in topic.kinds or (wanted and "click" in topic.subject)
    return min(1, 0.3 + 0.3 * bool(fleeting) + 0.3 * bool(wanted) + 0.25 * bool(urged))


def _is_for_something_else(place: Place, topic: Topic, has_code: bool) -> bool:
    """Unsubscribing, help, paying, or the way out for somebody who did not ask for the mail."""
    label, around = place.label, place.before | place.after
    if "aside" in place.path or "deny" in label:
        return True
    if "advice" in place.path and not (place.path & ACTIONS and names_its_token(place.url)):
        return True  # A help page, but not "/blog/reset?key=...".
    if "advice" in label or (place.bare and "advice" in place.before and not place.path & ACTIONS):
        return True
    if label & _CONFIRMS and ("account" in label or "aside" not in label):
        return False
    if "aside" in label:
        return True
    # A mail that is not about a password offers a reset only in case of an intruder.
    offers_reset = (label or place.before) & _RESETS and not topic.subject & _RESETS
    if offers_reset and place.after_denial:
        return True
    if not ("reset" in label or place.path & ACTIONS or names_its_token(place.url)):
        # "Log in" is in many a footer, also that of a mail which is all about its code.
        is_plain = not (around | label) & (_CONFIRMS | {"click", "reset", "once", "expiry"})
        if is_plain and (place.in_menu or (has_code and topic.subject & {"code", "otp"})):
            return True
    if "notice" in topic.subject and not (around | place.path) & _CONFIRMS:
        return True
    if "deny" in place.before and "caution" not in place.before:  # Not "if not, ignore this".
        return has_code or not topic.subject & label & ACTIONS
    spoken_for = label & ACTIONS or max(_asks(around, topic), _asks(place.path, topic)) >= PLAINLY
    return "aside" in around and not spoken_for


def _word_points(place: Place, topic: Topic, has_code: bool) -> float:
    label, around = place.label, place.before | place.after
    by_label, by_path, by_sentence = (_asks(each, topic) for each in (label, place.path, around))
    # A button speaks for itself. A bare URL or a "click here" takes its sense from its sentence.
    leans = place.bare or "click" in label | place.before or by_label > 0
    if not leans:
        by_sentence *= 0.7 if by_sentence >= PLAINLY and not has_code else 0
    points = 4.5 * max(by_label, by_sentence) + min(by_label, by_sentence)
    points += 0.75 * bool(by_label) + 3 * by_path
    if leans and ("click" in label or around & {"click", "expiry"}):
        points += 1.5
    if has_code and label & (ACTIONS | {"click"}) and topic.subject & ACTIONS:
        points += 1.5  # The button that saves typing the code.
    if (
        has_code
        and "code" in place.before
        and not (by_label or by_path or "click" in label | place.before)
    ):
        points -= 3  # The sentence is about the code.
    # Also prefers the direct URL when a mail gives both.
    points += 1 if names_its_token(place.url) else 0.5 * (not is_tracked(place.url))
    points -= 4 * ("trade" in label) + 3 * ("trade" in place.path) + 1.5 * ("trade" in around)
    points -= 4 * ("technical" in label | place.before and not by_path)
    return max(points, 3.5) if place.first and topic.brief and points >= 0 else points


def _mail_points(place: Place, topic: Topic, has_code: bool) -> float:
    subject = topic.subject
    points = 2 * _asks(subject, topic) + 0.5 * min(topic.access, 3)
    # A short automatic mail about an account is there for the link that it spells out.
    hinted = (place.before | place.path) & (ACTIONS | {"click"})
    spelled_out = place.bare and (hinted or not (has_code or "account" in place.before))
    if topic.brief and (spelled_out or (place.path & ACTIONS and names_its_token(place.url))):
        if _asks(place.path, topic) == 1 or subject & (_CONFIRMS | {"reset", "password"}):
            points += 2.5
        elif subject & ACTIONS or topic.access > 1:
            points += 1.5
    if not (topic.short or subject & ACTIONS or place.path & _CONFIRMS or "account" in place.label):
        points -= 3  # A long mail has some of the right words by chance.
    if _confirms_something_else(place, subject):
        points -= 8
    points -= 3 * ("notice" in subject and "account" not in place.label)
    return points - max(0, topic.trade - topic.access) - 2 * topic.conversation


def _confirms_something_else(place: Place, subject: set[str]) -> bool:
    """As in "Confirm your payment", "Confirm your booking" and "Confirm unsubscribe"."""
    named = subject | place.label
    if place.before & {"verify", "reset", "sign_in"}:
        named |= place.before
    of_an_account = named & (ACTIONS - _CONFIRMS | {"account", "once"})
    return bool(subject & {"aside", "trade", "technical"}) and not of_an_account
