"""How people prove who they are. A secret works only as the kind that it was issued as."""

import hashlib
import secrets
import threading
import time
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from actors.records import Credential, Password
from coordinator.store.store import Store
from protocol.errors import Refusal
from protocol.ids import new_id

Kind = Literal["token", "panel", "link", "invitation", "runner"]

DAY = 86400
LIFETIMES: dict[Kind, float | None] = {
    "token": None,
    "panel": 30 * DAY,
    "link": DAY,
    "invitation": 7 * DAY,
    "runner": 3600,
}
MIN_PASSWORD = 10


class Credentials:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._hasher = PasswordHasher()
        self._redeeming = threading.Lock()

    def issue(self, kind: Kind, subject: str, label: str = "", secret: str | None = None) -> str:
        """Returns the secret, which cannot be had again. A runner's invitation brings its own key."""
        secret, now, lifetime = secret or f"otagh_{secrets.token_urlsafe(32)}", time.time(), LIFETIMES[kind]
        issued = Credential(
            id=new_id(),
            digest=_digest(secret),
            kind=kind,
            subject=subject,
            label=label,
            created=now,
            expires=lifetime and now + lifetime,
        )
        self._store.commit([issued], [old for old in self._store.credentials(subject) if _expired(old)])
        return secret

    def find(self, kind: Kind, secret: str) -> Credential | None:
        found = self._store.credential(_digest(secret))
        return found if found and found.kind == kind and not _expired(found) else None

    def stands(self, credential: Credential) -> bool:
        return not _expired(credential) and self._store.credential(credential.digest) is not None

    def redeem(self, kind: Kind, secret: str) -> Credential | None:
        """Use up a one-time secret."""
        with self._redeeming:
            if found := self.find(kind, secret):
                self.revoke(found)
            return found

    def of(self, subject: str, *kinds: Kind) -> list[Credential]:
        return [each for each in self._store.credentials(subject) if each.kind in kinds]

    def revoke(self, *credentials: Credential) -> None:
        self._store.commit([], credentials)

    def hash_password(self, person: str, password: str) -> Password:
        return Password(person=person, hash=self._hasher.hash(password))

    def password_fits(self, person: str, password: str) -> bool:
        if not (known := self._store.password(person)):
            self._hasher.hash(password)  # takes as long, so that the time does not tell who exists
            return False
        try:
            return self._hasher.verify(known.hash, password)
        except VerificationError:
            return False


def check_password(password: str) -> None:
    if len(password) < MIN_PASSWORD:
        raise Refusal(f"a password needs at least {MIN_PASSWORD} characters")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _expired(credential: Credential) -> bool:
    return credential.expires is not None and credential.expires <= time.time()
