"""The steps that full authority may take with nobody watching."""

from actors.lines import line
from actors.room.state import RoomState


def refill(room: RoomState) -> None:
    room.tally.steps, room.tally.told = room.settings.turn_cap, False
    room.tally.allowance += 1


def empty(room: RoomState) -> None:
    room.tally.steps = 0
    room.tally.allowance += 1


def spend(room: RoomState) -> None:
    room.tally.steps -= 1
    if not room.tally.steps and not room.tally.told:
        room.tally.told = True
        room.announce(line("steps-spent"))


def refund(room: RoomState, allowance: int) -> None:
    """For a turn that the runner refused, unless a refill or a Stop has come since it paid."""
    if allowance == room.tally.allowance:
        room.tally.steps = min(room.tally.steps + 1, room.settings.turn_cap)
