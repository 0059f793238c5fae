"""The resolver and the socket are both stubs here, so nothing is looked up or connected to."""

import asyncio
import errno
import socket

import aiohttp
import pytest

from postwicket import settings
from postwicket.errors import Error
from postwicket.notify import webhook_http
from postwicket.notify.webhook_targets import check_url

PRIVATE = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
255.255.255.255 ::1 :: fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1
2002:a00:1:: 2001::1""".split()  # noqa: SIM905
PUBLIC = "93.184.215.14"


@pytest.fixture
def post(monkeypatch):
    """Posts to a name with these addresses. Gives the error, and the families of its sockets."""
    answers, opened = [], []

    async def resolve(self, host, port=0, family=0):
        usual = {"hostname": host, "port": port, "proto": 0, "flags": 0}
        families = {True: socket.AF_INET6, False: socket.AF_INET}
        return [usual | {"host": one, "family": families[":" in one]} for one in answers]

    def no_socket(family, *_):
        opened.append(family)
        raise OSError(errno.ENETDOWN, "stub")

    monkeypatch.setattr(aiohttp.connector.DefaultResolver, "resolve", resolve)
    monkeypatch.setattr(webhook_http, "socket", no_socket)

    async def attempt(options):
        poster = webhook_http.Poster(settings.load(**options))
        answer = await poster.post("https://hook.example.org/", {}, b"{}")
        await poster.close()
        return answer.error, set(opened)

    def run(*addresses, **options):
        answers[:], opened[:] = addresses, []
        return asyncio.run(attempt(options))

    return run


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_refused_in_a_url_and_behind_a_name(post, address):
    error, sockets = post(address)
    assert "POSTWICKET_WEBHOOK_HOSTS" in error and not sockets
    with pytest.raises(Error, match="not a public host"):
        check_url(
            settings.load(), f"https://[{address}]/" if ":" in address else f"https://{address}/"
        )


def test_of_mixed_addresses_only_the_public_one_is_tried(post):
    assert post("fd00::1", PUBLIC, "::1")[1] == {socket.AF_INET}


def test_dev_allows_loopback_and_nothing_else_private(post):
    assert post("127.0.0.1", dev=True)[1]
    assert post("10.0.0.1", dev=True)[1] == set()


def test_a_listed_host_may_be_private(post):
    assert post("10.0.0.1", webhook_hosts="Hook.Example.org")[1]
    assert post("10.0.0.1", webhook_hosts="example.org")[1] == set()


def test_a_listed_port_opens_no_other():
    chosen = settings.load(webhook_hosts="n8n, localhost:5678")
    assert check_url(chosen, "http://N8N:80/hook") and check_url(chosen, "http://localhost:5678/")
    with pytest.raises(Error):
        check_url(chosen, "http://localhost:3000/")


@pytest.mark.parametrize(
    "url",
    """http://example.org/ https://example.org:25/ https://me:pw@example.org/ ftp://example.org/
    example.org/hook https:// https://localhost./ https://app.localhost/ https://n8n/ https://127.1/
    https://2130706433/ https://0x7f.0x1/ https://[::1 https://example.org:99999/
    https://example.org:0/""".split(),  # noqa: SIM905
)
def test_a_bad_url_is_refused_when_it_is_given(url):
    with pytest.raises(Error) as refusal:
        check_url(settings.load(), url)
    assert (refusal.value.status, refusal.value.code) == (422, "invalid_webhook_url")
