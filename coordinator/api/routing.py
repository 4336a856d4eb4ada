"""The table of routes. Each names who may use it, and its handler's annotations give its shapes."""

import typing
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from starlette.requests import Request

from actors.records import Credential, Person, Room
from coordinator.core import Core
from protocol.errors import Refusal


class Access(Enum):
    """A route that names a room, or something in one, also needs a person who sees that room."""

    ANYONE = auto()
    PERSON = auto()
    COMMANDER = auto()
    OWNER = auto()


class Unauthenticated(Refusal):
    """No credential, or one that no longer stands."""


@dataclass
class Visit:
    """A request that has passed its route's checks."""

    core: Core
    request: Request
    credential: Credential | None = None
    room_found: Room | None = None

    @property
    def person(self) -> Person:
        assert self.credential
        return self.core.directory.people[self.credential.subject]

    @property
    def room(self) -> Room:
        assert self.room_found
        return self.room_found

    @property
    def client(self) -> str:
        return self.request.client.host if self.request.client else ""

    def __getitem__(self, parameter: str) -> str:
        return str(self.request.path_params[parameter])

    async def command(self, kind: type, *values: object) -> Any:
        """Have this request's room carry out a command in this person's name."""
        return await self.core.ask(self.room.name, kind(self.person.name, *values))


Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    access: Access
    panel_only: bool
    handler: Callable[..., Awaitable[object]]
    shapes: dict[str, Any]  # `body`, `query` and `return`, where the handler has them
    monitors: bool  # the staff that `monitors` names in the config count as the owner here


ROUTES: list[Route] = []


def route(
    method: str, path: str, access: Access, panel_only: bool = False, monitors: bool = False
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        shapes = typing.get_type_hints(handler, include_extras=True)
        ROUTES.append(Route(method, path, access, panel_only, handler, shapes, monitors))
        return handler

    return register
