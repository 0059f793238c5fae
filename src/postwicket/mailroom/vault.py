"""Encrypts the credentials that must be stored: passwords, tokens and signing keys."""

import base64
import hashlib
import secrets

from cryptography.fernet import Fernet, InvalidToken

from postwicket import datadir
from postwicket.errors import Error
from postwicket.settings import Settings


class Vault:
    def __init__(self, secret: str) -> None:
        # The owner may have typed the secret, so guessing it is made slow.
        key = hashlib.scrypt(secret.encode(), salt=b"postwicket", n=2**14, r=8, p=1, dklen=32)
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def seal(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise Error(
                503,
                "wrong_secret",
                "A stored credential was encrypted with another secret. Set POSTWICKET_SECRET to "
                f"the one it was stored with, or bring back {datadir.SECRET}.",
            ) from None


def open_vault(settings: Settings) -> Vault:
    if settings.secret:
        return Vault(settings.secret.get_secret_value())
    path = settings.data / datadir.SECRET
    if not (secret := datadir.read(path)):
        datadir.write_private(path, secret := secrets.token_urlsafe(32))
    return Vault(secret)
