import pytest

from rigs.relay import Relay
from rigs.resend import FakeResend


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def relay():
    with Relay() as relay:
        yield relay


@pytest.fixture
def resend():
    with FakeResend() as resend:
        yield resend
