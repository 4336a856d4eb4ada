"""Slows the guessing of passwords, and bounds the memory that hashing them takes."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from protocol.errors import Overloaded, Refusal

log = logging.getLogger(__name__)

WINDOW = 60  # seconds
FOR_NAME = 10  # failed or unfinished attempts within the window
FOR_CLIENT = 30
FOR_ALL = 200


class Throttle:
    def __init__(self) -> None:
        self._attempts: deque[tuple[float, str, str]] = deque()
        self.hashing = asyncio.Lock()  # each hash takes 64 MiB

    @asynccontextmanager
    async def attempt(self, client: str, name: str) -> AsyncIterator[None]:
        """Counts a sign-in attempt against the limits, unless the enclosed code ends without an exception."""
        attempts, now = self._attempts, time.monotonic()
        while attempts and attempts[0][0] < now - WINDOW:
            attempts.popleft()
        by_client, by_name = sum(a[1] == client for a in attempts), sum(a[2] == name for a in attempts)
        if by_name >= FOR_NAME or by_client >= FOR_CLIENT or len(attempts) >= FOR_ALL:
            raise Overloaded("too many attempts to sign in: wait a minute", code="sign-in-rate")
        attempts.append(this := (now, client, name))
        try:
            async with self.hashing:
                yield
        except Refusal:
            log.info("a sign-in failed from %s", client)  # not the name, which may be a mistyped password
            raise
        if this in attempts:
            attempts.remove(this)
