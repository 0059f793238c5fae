import pytest

from rigs.browser import Person


@pytest.fixture
def key(pw, box):
    """A person's key for one inbox, so that the shared server's other mail stays out of sight."""
    return pw.key(box, kind="person")


@pytest.fixture
def person(pw, key):
    return Person(pw, key)


@pytest.fixture
def draft(pw, box):
    """`draft(**fields)` leaves a draft in the queue."""
    usual = {"to": "sam@example.net", "subject": "Hours", "text": "We open at nine."}
    return lambda **fields: pw.call("POST", f"/v1/inboxes/{box['id']}/drafts", usual | fields)


@pytest.fixture
def stored(pw, box):
    """`stored(draft)` is that draft as it is now."""
    return lambda one: pw.call("GET", f"/v1/inboxes/{box['id']}/drafts/{one['id']}")


@pytest.fixture
def escalated(pw, box):
    def deliver(*args, **fields):
        message = pw.deliver(box, *args, **fields)
        return pw.call("PATCH", f"/v1/messages/{message['id']}", {"add_labels": ["ai:needs-human"]})

    return deliver
