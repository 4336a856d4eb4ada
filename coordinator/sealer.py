"""Seals what must not be readable from the database alone. The key lies in keys.json."""

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from protocol.errors import Refusal


class Sealer:
    def __init__(self, key: bytes) -> None:
        self._box = SecretBox(key)

    def seal(self, text: str) -> bytes:
        return bytes(self._box.encrypt(text.encode()))

    def unseal(self, sealed: bytes) -> str:
        try:
            return self._box.decrypt(sealed).decode()
        except CryptoError:
            raise Refusal(
                "keys.json does not open this database's secrets: restore the two together", code="wrong-keys"
            ) from None
