"""The ids of chains and runs. Only this file knows how they are spelt."""

from typing import NewType

ChainId = NewType("ChainId", str)
RunId = NewType("RunId", str)


def chain_id(room: str, start: int | RunId) -> ChainId:
    """A chain is named after what started it: a message's number, or a run that an engine began."""
    return ChainId(f"{room}/{start}")


def room_of_chain(chain: str) -> str:
    return chain.partition("/")[0]


def run_id(turn: str, unique: str) -> RunId:
    """Each try at a turn gets a new id, so that a late answer can be told from a current one."""
    return RunId(f"{turn}.{unique}")


def turn_of_run(run: str) -> str:
    """A turn that an engine began by itself has only one run, and takes that run's id as its own."""
    return run.partition(".")[0]
