"""The steps that full authority may take with nobody watching."""

from actors.lines import line
from actors.room.state import RoomState


def refill(room: RoomState) -> None:
    room.tally.steps, room.tally.told = room.settings.turn_cap, False


def spend(room: RoomState) -> None:
    room.tally.steps -= 1
    if not room.tally.steps and not room.tally.told:
        room.tally.told = True
        room.announce(line("steps-spent"))


def refund(room: RoomState) -> None:
    """For a turn that the runner refused."""
    room.tally.steps = min(room.tally.steps + 1, room.settings.turn_cap)
