"""`otagh top`. Names and reasons reach the screen as plain segments, never as markup."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.events import Click
from textual.geometry import Region, Size
from textual.screen import ModalScreen, Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Footer, Input, Static

from actors.ids import room_of_chain
from actors.rules.names import fold
from otagh.client import Client, path
from otagh.inspection import Sight, at_work, describe_actor, in_trouble, label, look, tree
from otagh.output import Row, cell
from protocol.errors import Refusal

REFRESH = 1.0  # seconds


def _key(actor: Row) -> tuple[str, str, str]:
    return actor["host"], actor["kind"], actor["name"]


def _style(actor: Row) -> Style:
    color = "red" if in_trouble(actor) else "green" if at_work(actor) else None
    return Style(color=color, bold=actor["kind"] in ("host", "runner"))


class Actors(ScrollView, can_focus=True):
    """The list of actors. It draws only the visible lines, and its cursor follows an actor that moves."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, f"move({lines})", show=False)
        for keys, lines in {
            "up,k": -1,
            "down,j": 1,
            "pageup": -20,
            "pagedown": 20,
            "home,g": -1_000_000,
            "end,G": 1_000_000,
        }.items()
    ]

    def __init__(self) -> None:
        super().__init__()
        self._heading = ""
        self._lines: list[tuple[Row, str]] = []
        self._cursor = 0

    @property
    def chosen(self) -> Row | None:
        return self._lines[self._cursor][0] if self._lines else None

    def fill(self, actors: list[Row]) -> None:
        kept = self.chosen and _key(self.chosen)
        self._heading, self._lines = tree(actors)
        nearby = max(0, min(self._cursor, len(self._lines) - 1))
        before = self._cursor
        self._cursor = next((n for n, (actor, _) in enumerate(self._lines) if _key(actor) == kept), nearby)
        self.virtual_size = Size(max((len(line) for _, line in self._lines), default=0), len(self._lines) + 1)
        if self._cursor != before:
            self.action_move(0)
        self.refresh()

    def action_move(self, lines: int) -> None:
        self._cursor = max(0, min(self._cursor + lines, len(self._lines) - 1))
        self.scroll_to_region(Region(self.scroll_offset.x, self._cursor, 1, 2), animate=False)
        self.refresh()

    def on_click(self, click: Click) -> None:
        self.action_move(self.scroll_offset.y + click.y - 1 - self._cursor)

    def render_line(self, y: int) -> Strip:
        left, number = self.scroll_offset.x, self.scroll_offset.y + y - 1
        text, style = "", self.rich_style
        if y == 0:
            text, style = self._heading, style + Style(bold=True, underline=True)
        elif number < len(self._lines):
            actor, text = self._lines[number]
            style += _style(actor) + Style(reverse=number == self._cursor)
        return Strip([Segment(text, style)]).crop_extend(left, left + self.size.width, style)


class Inside(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss", "Back"), ("s", "app.stop", "Stop")]

    def __init__(self, actor: Row) -> None:
        super().__init__()
        self.actor = actor
        self.text = Static("Asking…", markup=False)

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self.text)
        yield Footer()


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [("y", "dismiss(True)"), ("n,escape", "dismiss(False)")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        yield Static(f"{self._question}\n\ny  stop      n  leave it", markup=False)


class TopScreen(Screen[None]):
    AUTO_FOCUS = "Actors"
    BINDINGS: ClassVar[list[BindingType]] = [
        ("enter", "app.inside", "Look inside"),
        ("s", "app.stop", "Stop"),
        # With priority it acts before the next key is read, which might otherwise stop or quit.
        Binding("slash", "filter(True)", "Filter", priority=True),
        Binding("escape", "filter(False)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.summary = Static(id="summary", markup=False)
        self.actors = Actors()
        self.filter = Input(
            placeholder="Part of a name, kind, host or state", compact=True, select_on_focus=False
        )

    def compose(self) -> ComposeResult:
        yield from (self.summary, self.actors, self.filter, Footer())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action == "filter" and parameters == (True,) and self.focused is self.filter)

    def action_filter(self, on: bool) -> None:
        self.filter.display = on
        if not on:
            self.filter.clear()
        self.set_focus(self.filter if on else self.actors)


class Top(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [("q", "quit", "Quit"), Binding("ctrl+c", "quit", show=False)]
    CSS = """
    #summary { background: $primary; padding: 0 1; }
    #summary.trouble { background: $error; }
    Actors { height: 1fr; scrollbar-size: 1 1; }
    Input { display: none; }
    Confirm { align: center middle; }
    Confirm Static { width: 60; padding: 1 2; border: round $warning; background: $surface; }
    """

    def __init__(self, first: Sight, local: bool) -> None:
        super().__init__()
        self._sight, self._local = first, local
        self._overview = TopScreen()
        self._inside: Inside | None = None
        self._due = threading.Event()
        self._ended = False

    def get_default_screen(self) -> TopScreen:
        return self._overview

    def on_mount(self) -> None:
        self._draw()
        self._aside(self._watch)

    def on_unmount(self) -> None:
        self._ended = True

    def _aside(self, work: Callable[[], None]) -> None:
        """Runs the work on a daemon thread, so that quitting never waits for a silent coordinator."""
        threading.Thread(target=work, daemon=True).start()

    def _watch(self) -> None:
        while self._due.wait(REFRESH) or not self._ended:
            self._due.clear()
            inside = self._inside
            try:
                sight = look(inside.actor["name"] if inside else None, self._local)
            except Refusal as refusal:
                sight = Sight([], str(refusal))
            self.call_later(self._saw, sight, inside)

    def _saw(self, sight: Sight, inside: Inside | None) -> None:
        if inside:
            found = [describe_actor(actor) for actor in sight.actors if _key(actor) == _key(inside.actor)]
            inside.text.update(found[0] if found else cell(sight.caveat or "This actor has ended."))
        else:
            self._sight = sight
            self._draw()

    def _draw(self) -> None:
        (actors, caveat), overview = self._sight, self._overview
        kinds = Counter(actor["kind"] for actor in actors)
        counts = ", ".join(f"{count} {kind}{'s' * (count != 1)}" for kind, count in kinds.items())
        overview.summary.update(cell(caveat or f"otagh top: {counts or 'no actor is live'}"))
        overview.summary.set_class(bool(caveat), "trouble")
        wanted = fold(overview.filter.value)
        overview.actors.fill(
            [a for a in actors if wanted in fold(f"{a['kind']} {label(a)} {a['state']} {a['host']}")]
        )

    def on_input_changed(self) -> None:
        self._draw()

    def on_input_submitted(self) -> None:
        self._overview.actors.focus()

    def action_inside(self) -> None:
        def back(_: None) -> None:
            self._inside = None
            self._due.set()

        if (actor := self._overview.actors.chosen) and actor["kind"] != "host":
            self._inside = Inside(actor)
            self.push_screen(self._inside, back)
            self._due.set()

    def action_stop(self) -> None:
        member: str | None
        match self._inside.actor if self._inside else self._overview.actors.chosen:
            case {"kind": "session", "room": room, "handle": str(member)}:
                question = f"Stop @{member} in {room}? Its turn, queue and background work end."
            case {"kind": "room" | "chain" as kind, "name": name}:
                room, member = room_of_chain(name) if kind == "chain" else name, None
                question = f"Stop all of room {room}? Every member's turn, queue and background work end."
            case _:
                self.notify("Choose a session or a room to stop.", severity="warning")
                return

        def stop() -> None:
            try:
                Client().post(path("rooms", room, "stop"), {"member": member})
                self.notify("Stop is sent.")
            except Refusal as refusal:
                self.notify(cell(refusal), severity="error", markup=False)
            self._due.set()

        self.push_screen(Confirm(cell(question)), lambda sure: self._aside(stop) if sure else None)
