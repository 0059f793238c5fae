import pytest

from postwicket.mailauth.signing import new_dkim_key
from rigs.dns import Dns


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def zone():
    with Dns() as zone:
        yield zone


@pytest.fixture(scope="session")
def key():
    return new_dkim_key()
