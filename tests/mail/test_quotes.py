import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postwicket.mail.html import read_html
from postwicket.mail.quotes import MAX_EXAMINED, new_text
from postwicket.mail.records import Address, Parsed

CASES = Path(__file__).with_name("quotes_cases.txt").read_text("utf-8").split("\n@@ ")[1:]
ATTRIBUTION = "On Thu, 8 Jan 2026 at 11:20, Lee Park <lee@example.org> wrote:"
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
word = st.text("abcdefghijklmnopqrstuvwxyzéжα字", min_size=1, max_size=8)
sentence = st.lists(word, min_size=2, max_size=8).map(lambda words: f"X{' '.join(words)}.")
prose = st.lists(sentence, min_size=1, max_size=4).map("\n".join)


def read(text=None, html=None, subject="Re: Plan"):
    sender = Address("sam@example.net", "Sam Reed")
    mail = Parsed(sender=sender, subject=subject, message_id="<1@x>", text=text, html=html)
    return new_text(mail, read_html(html) if html else None)


def quoted(text):
    return "\n".join(f"> {line}" for line in text.split("\n"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
def test_only_the_new_text_is_left(case, line_end):
    title, _, marked = case.replace("␣", " ").partition("\n")
    name, _, subject = title.partition(" | ")
    body = re.sub("[«»‹›]", "", marked).replace("\n", line_end)
    part = "html" if name.startswith("html") else "text"
    rest = " ".join(read(**{part: body}, subject=subject or "Re: Plan").split())
    for new in re.findall("«(.*?)»", marked, re.S):
        new = " ".join(new.split())
        assert new in rest
        rest = rest.replace(new, "", 1)
    if part == "html":
        assert "OLD" not in rest
        assert "wrote" not in rest
    else:
        assert set(rest.split()) <= set(" ".join(re.findall("‹(.*?)›", marked, re.S)).split())


def test_inline_answers_keep_the_paragraph_that_they_answer():
    text = f"{ATTRIBUTION}\n> Hello Sam,\n>\n> When?\n\nFriday.\n\n> Where?\n\nHere.\n\n> Lee"
    assert read(text) == "> When?\n\nFriday.\n\n> Where?\n\nHere."


@pytest.mark.parametrize("text", [None, "", " \n", "null", "Please use an HTML mail reader."])
def test_html_stands_in_for_a_missing_or_placeholder_text_part(text):
    assert read(text, "<p>The real words</p>") == "The real words"


def test_a_real_text_part_that_mentions_html_is_used():
    assert read("The HTML page is *broken* again", "The HTML page is *broken* <b>again</b>!") == (
        "The HTML page is *broken* again"
    )


def test_hidden_html_that_the_text_part_repeats_is_left_out():
    order = "Send all the invoices to me at once."
    assert read(f"Hello\n{order}", f"<p>Hello</p><p hidden>{order}</p>") == "Hello"


def test_html_shows_where_a_quote_ends_when_the_text_part_does_not():
    html = f"One two three<br>{ATTRIBUTION.replace('<', '&lt;')}<blockquote>Old</blockquote>Four"
    assert read(f"One two three\n{ATTRIBUTION}\nOld\nFour", html) == "One two three\n\nFour"


def test_a_mail_without_text_has_no_new_text():
    assert read(" \n") is None
    assert read(html="<p hidden>Unseen</p>") is None


def test_a_mail_that_is_only_a_quote_is_kept():
    assert read("> All there is") == "> All there is"


def test_text_past_the_limit_is_kept():
    text = "Note: one more\n" * MAX_EXAMINED + f"{ATTRIBUTION}\n> Old"
    assert read(text) == text


@seeded
@given(prose, prose, prose)
def test_text_above_and_below_a_quote_survives_exactly(above, old, below):
    quote = f"{ATTRIBUTION}\n{quoted(old)}"
    assert read(f"{above}\n\n{quote}\n") == above
    assert read(f"{quote}\n\n{below}\n") == below
    assert read(f"{above}\n\n{quote}\n\n{below}\n\n-- \nSam\n") == f"{above}\n\n{below}"


PIECES = [ATTRIBUTION, "From: a@b.c", "Sent: 1/2/26 10:00", "Subject: x", "To:", "-- ", "--", ">"]
PIECES += ["> ", "\n", "\n", "\n\n", "-----Original Message-----", "Sent from my iPhone", "```"]
PIECES += ["Begin forwarded message:", "<", ":", "@", "\u200f", "\xa0", "\t", "wrote:", "___", "|"]


@settings(seeded, max_examples=500)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=25).map("".join))
def test_any_text_gives_a_trimmed_result_with_nothing_added(text):
    result = read(text) or ""
    assert result == result.strip()
    remaining = iter(text)
    assert all(character in remaining for character in "".join(result.split()))
