"""What a person may see and command."""

from collections.abc import Collection, Iterable

from actors.records import Person, Room


def sees(person: Person, room: Room, projects: Iterable[str]) -> bool:
    if person.owner:
        return True
    admitted = person.name in room.staff if room.behaviour.is_made_by_owner else person.commands
    return admitted and all(project in person.projects for project in projects)


def people_in(room: Room, projects: Collection[str], people: Iterable[Person]) -> list[Person]:
    """Those who see the room, with the owner first."""
    present = [person for person in people if not person.removed and sees(person, room, projects)]
    return sorted(present, key=lambda person: (not person.owner, person.name))


def commands(person: Person | None, room: Room, project: str) -> bool:
    """Whether this person's word has authority over that project, in this room."""
    return person is not None and (person.owner or person.commands) and sees(person, room, [project])
