import pytest

from rigs.tools import Kit


@pytest.fixture
def kit(pw, box):
    with Kit(pw, box) as toolkit:
        yield toolkit
