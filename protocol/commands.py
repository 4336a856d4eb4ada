"""An engine's slash commands and skills, and how full its context is."""

from msgspec import Struct
from msgspec.structs import force_setattr

MAX_COMMANDS = 500  # that are offered for completion
MAX_DESCRIPTION = 200  # characters


class EngineCommand(Struct, frozen=True):
    name: str
    description: str = ""
    arguments: str = ""  # a hint at what follows the name


class Context(Struct, frozen=True):
    """The tokens that a session's conversation takes, of those that its model can hold."""

    used: int
    window: int

    def __post_init__(self) -> None:
        # An engine may report impossible numbers. They are clamped, because refusing them would lose the
        # reply that carries them, and because a size of zero would cause a division by zero.
        force_setattr(self, "used", min(max(self.used, 0), 10**15))
        force_setattr(self, "window", min(max(self.window, 1), 10**15))
