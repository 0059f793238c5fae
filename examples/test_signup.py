"""The same site's own test, with the `inbox` fixture. It needs no server and no key.

pytest examples/test_signup.py
"""

import httpx
import signup_site


def test_a_new_account_is_confirmed_by_its_code(inbox):
    with signup_site.running(inbox.smtp_port) as site, httpx.Client(trust_env=False) as browser:
        browser.post(f"{site.url}/signup", data={"email": inbox.address})
        code = inbox.wait_for_code()
        browser.post(f"{site.url}/confirm", data={"email": inbox.address, "code": code})
        assert inbox.address in site.members
