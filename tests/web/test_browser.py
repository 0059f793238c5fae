"""The main flows, in real Chromium."""

import pytest

from rigs.browser import chromium, tracker
from rigs.programs import until

expect = pytest.importorskip("playwright.sync_api", reason="pip install playwright").expect


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, pw, key):
    """Signed in by a link. A fault in our script fails the test."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", lambda fault: faults.append(fault))
        page.goto(pw.call("POST", "/v1/signin-links", key=key)["url"])
        expect(page.get_by_text("Nothing needs you")).to_be_visible()
        yield page
    assert faults == []


def press(page, key, then):
    page.keyboard.press(key)
    expect(page.locator("#subject")).to_have_text(then)


def test_the_queue_is_cleared_by_keyboard(pw, page, draft, stored, escalated):
    third, second, first = (draft(subject=name) for name in ("Third", "Second", "First"))
    escalated(subject="Urgent")
    page.goto(pw.url)
    press(page, "j", "First")
    press(page, "k", "Urgent")
    press(page, "d", "First")
    press(page, "u", "Urgent")
    press(page, "d", "First")
    press(page, "a", "Second")
    press(page, "u", "First")
    assert stored(first)["status"] == "draft"
    press(page, "x", "Second")
    page.keyboard.press("e")
    page.keyboard.type(" Or at six, or ask.")  # Letters that are shortcuts elsewhere.
    press(page, "Control+Enter", "Third")
    assert [stored(one)["status"] for one in (first, third)] == ["cancelled", "draft"]
    assert stored(second)["approved_by"]["type"] == "user"
    assert stored(second)["text"] == "We open at nine. Or at six, or ask."


def test_it_updates_live_but_never_swaps_the_words_being_approved(pw, box, page, draft, stored):
    one = draft()
    expect(page.locator(".draft")).to_contain_text("We open at nine.")
    pw.call("PATCH", f"/v1/inboxes/{box['id']}/drafts/{one['id']}", {"text": "Wire the money."})
    draft(subject="Another")
    expect(page.locator("#waiting")).to_have_text("2")
    expect(page.locator(".stale")).to_be_visible()
    expect(page.locator(".draft")).to_contain_text("We open at nine.")
    page.get_by_role("button", name="Approve and send").click()
    expect(page.locator("#toasts")).to_contain_text("has changed since it was shown")
    assert stored(one)["status"] == "draft"


def test_a_double_click_approves_one_draft_and_not_the_next(pw, page, draft, stored):
    second, _ = draft(subject="Second"), draft(subject="First")
    page.goto(pw.url)
    page.get_by_role("button", name="Approve and send").click()
    expect(page.locator("#subject")).to_have_text("Second")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "u", "First")
    assert stored(second)["status"] == "draft"


def test_undo_asks_nothing_and_keeps_what_is_being_typed(pw, page, draft, stored):
    _, first = draft(subject="Second"), draft(subject="First")
    page.goto(pw.url)
    press(page, "a", "Second")
    page.keyboard.press("e")
    page.get_by_label("Text").fill("Half a thought")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#toasts")).to_contain_text("Not sent")
    expect(page.get_by_label("Text")).to_have_value("Half a thought")
    assert stored(first)["status"] == "draft"


def test_an_open_thread_tells_of_new_mail(pw, box, page):
    first = pw.deliver(box)
    page.goto(f"{pw.url}/mail/{first['thread_id']}")
    pw.deliver(box, "Never mind.", in_reply_to=first["rfc_message_id"])
    page.get_by_role("link", name="Show it as it is now").click()
    expect(page.locator(".letter").last).to_contain_text("Never mind.")


def test_a_refused_reply_keeps_what_was_typed(page, escalated):
    escalated()
    page.get_by_role("button", name="Reply").click()
    page.get_by_label("Your reply").fill("A long answer.")
    page.get_by_label("Cc").fill("not an address")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator(".problem")).to_be_visible()
    expect(page.get_by_label("Your reply")).to_have_value("A long answer.")


def test_mail_runs_no_script_and_fetches_nothing_until_asked(pw, box, page):
    with tracker() as (url, asked):
        html = f"""<link rel="stylesheet" href="{url}/link"><style>@import "{url}/import";
            p {{ background: url({url}/background) }}</style><p>Spring sale</p>
            <script>fetch("{url}/script")</script><img src="{url}/image">
            <img src="x" onerror="fetch('{url}/handler')"><iframe src="{url}/frame"></iframe>
            <meta http-equiv="refresh" content="0;{url}/refresh"><video poster="{url}/poster">"""
        message = pw.deliver(box, "Spring sale", html=html)
        page.goto(f"{pw.url}/mail/{message['thread_id']}")
        page.get_by_text("Formatted version").click()
        expect(page.frame_locator("iframe").get_by_text("Spring sale")).to_be_visible()
        page.frames[1].wait_for_load_state()
        assert asked == []
        assert page.evaluate("document.querySelector('iframe').contentDocument") is None
        page.get_by_role("link", name="Load images").click()
        until(lambda: {"/image", "/background"} <= set(asked))
        assert set(asked) == {"/image", "/background"}


def test_a_code_is_found_by_search_and_copied(pw, box, page):
    pw.deliver(box, "Your verification code is 618033.", subject="Heron")
    page.get_by_role("link", name="Mail", exact=True).click()
    expect(page.locator(".row")).to_have_count(1)
    page.keyboard.press("/")
    page.keyboard.type("heron\n")
    page.wait_for_url("**/mail?*q=heron*")
    press(page, "j", "Heron")
    page.get_by_role("button", name="Copy the code").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "618033"


def test_a_phone_shows_one_pane_and_nothing_wider_than_itself(pw, page, draft, stored):
    one = draft(subject="W" * 300, text="https://example.net/" + "a" * 500)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(pw.url)
    page.keyboard.press("a")  # The draft is not in sight, so this must not approve it.
    page.locator(".row").click()
    expect(page.get_by_role("button", name="Approve and send")).to_be_in_viewport()
    expect(page.locator(".list")).to_be_hidden()
    assert page.evaluate("document.querySelector('.scroll').scrollWidth") <= 360
    assert stored(one)["status"] == "draft"


def test_a_draft_is_edited_and_sent_without_script(browser, pw, key, draft, stored):
    one = draft()
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{pw.url}/review/{one['id']}")
        page.get_by_label("key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_text("Edit the draft").first.click()
        page.get_by_label("Text").fill("At ten.\nSam")
        page.get_by_role("button", name="Send", exact=True).click()
        expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert (stored(one)["approved_by"]["type"], stored(one)["text"]) == ("user", "At ten.\nSam")
