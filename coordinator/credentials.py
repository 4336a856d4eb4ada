"""How people prove who they are. A secret works only as the kind that it was issued as."""

import hashlib
import re
import secrets
import time
from contextlib import suppress
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from msgspec.structs import replace

from actors.records import Credential, Password
from coordinator.store.store import Store
from protocol.errors import Refusal
from protocol.ids import new_id

CredentialKind = Literal["token", "local-token", "panel", "link", "invitation", "runner", "deleted-runner"]

DAY = 86400
LIFETIMES: dict[CredentialKind, float | None] = {
    "token": None,
    "local-token": None,  # made on the coordinator's machine, so no password led to it
    "panel": 30 * DAY,
    "link": DAY,
    "invitation": 7 * DAY,
    "runner": 3600,
    "deleted-runner": None,  # its key opens the link only for it to be told to erase what it holds
}
INVITATIONS = ("invitation", "runner")  # the kinds of which a new one ends the one before
MIN_PASSWORD = 10


class Credentials:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._hasher = PasswordHasher()

    def issue(self, kind: CredentialKind, subject: str, label: str = "", secret: str | None = None) -> str:
        """Makes a credential and returns its secret, which cannot be read again later.

        For a runner's invitation, the caller supplies the key.
        """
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
        expired = [old for old in self._store.credentials(subject) if _expired(old)]
        replaced = self.of(subject, kind) if kind in INVITATIONS else []
        self._store.commit([issued], [*expired, *replaced])
        return secret

    def find(self, kind: CredentialKind, secret: str) -> Credential | None:
        found = self._store.credential(_digest(secret))
        return found if found and found.kind == kind and not _expired(found) else None

    def find_token(self, secret: str) -> Credential | None:
        return self.find("token", secret) or self.find("local-token", secret)

    def tokens_of(self, person: str) -> list[Credential]:
        return self.of(person, "token", "local-token")

    def stands(self, credential: Credential) -> bool:
        return not _expired(credential) and self._store.credential(credential.digest) is not None

    def redeem(self, kind: CredentialKind, secret: str) -> Credential | None:
        """Use up a one-time secret."""
        if found := self.find(kind, secret):
            self.revoke(found)
        return found

    def of(self, subject: str, *kinds: CredentialKind) -> list[Credential]:
        return [
            each for each in self._store.credentials(subject) if each.kind in kinds and not _expired(each)
        ]

    def revoke(self, *credentials: Credential) -> None:
        self._store.commit([], credentials)

    def mark_local(self, credential: Credential) -> None:
        self._store.commit([replace(credential, kind="local-token")])

    def set_password(self, password: Password, keeping: Credential | None) -> None:
        """Sets a password, and revokes the credentials that someone could have obtained with the old one."""
        ended = self.of(password.person, "panel", "link", "invitation")
        if self._store.password(password.person):
            ended += self.of(password.person, "token")
        self._store.commit([password], [each for each in ended if each != keeping])

    def hash_password(self, person: str, password: str) -> Password:
        return Password(person=person, hash=self._hasher.hash(_in_digits(password, "0")))

    def password_fits(self, known: Password | None, password: str) -> bool:
        """A hash is made with Latin digits, but an older one may have been made with the digits as typed."""
        for spelling in dict.fromkeys([_in_digits(password, "0"), password, _in_digits(password, "۰")]):
            if known:
                with suppress(VerificationError):
                    return self._hasher.verify(known.hash, spelling)
            else:
                # Hashing takes as long as checking, so the response time does not reveal whether the person
                # exists.
                self._hasher.hash(spelling)
        return False


def _in_digits(text: str, zero: str) -> str:
    """With every digit written in the script that this zero belongs to."""
    return re.sub(r"\d", lambda digit: chr(ord(zero) + int(digit[0])), text)


def check_password(password: str) -> None:
    if len(password) < MIN_PASSWORD:
        raise Refusal(
            "a password needs at least {limit} characters",
            code="password-too-short",
            limit=MIN_PASSWORD,
            field="password",
        )


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _expired(credential: Credential) -> bool:
    return credential.expires is not None and credential.expires <= time.time()
