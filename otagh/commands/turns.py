"""Turns and cards, and the buttons that act on them."""

import time

import click

from otagh.client import Client, path
from otagh.output import Row, json_option, report, show, table

STOP_CONFIRMATION_SECONDS = 10  # seconds that `otagh stop` waits for runners that are online


@click.command()
@click.argument("room")
@json_option
def turns(room: str, as_json: bool) -> None:
    """List a room's turns, oldest first."""
    columns = ("id", "member", "mode", "state", "chain", "depth", "on_behalf_of", "rule", "reason")
    table(Client().everything(path("rooms", room, "turns")), as_json, *columns)


@click.command()
@click.argument("room")
@click.argument("handle", required=False)
@json_option
def stop(room: str, handle: str | None, as_json: bool) -> None:
    """Stop all of a room's work, or one member's."""
    client = Client()
    owed = client.post(path("rooms", room, "stop"), {"member": handle})["stopping"]
    online = {project["runner"] for project in client.get(path("projects")) if project["online"]}
    deadline = time.monotonic() + STOP_CONFIRMATION_SECONDS
    while online.intersection(owed) and time.monotonic() < deadline:
        time.sleep(0.02)
        owed = client.get(path("rooms", room))["stopping"]
    late = f" Runner {', '.join(owed)} has not confirmed yet; it gets the Stop before anything else." * bool(
        owed
    )
    report({"unconfirmed": owed}, as_json, f"Stopped.{late}")


@click.command("continue")
@click.argument("room")
@json_option
def carry_on(room: str, as_json: bool) -> None:
    """Release the calls that a cap or a brake is holding."""
    answer = Client().post(path("rooms", room, "continue"))
    report(answer, as_json, f"Released {answer['released']}." if answer["released"] else "Nothing is held.")


@click.command()
@click.argument("turn")
@json_option
def retry(turn: str, as_json: bool) -> None:
    """Run a failed or interrupted turn again."""
    new = Client().post(path("turns", turn, "retry"))
    report(new, as_json, f"@{new['member']} has a new turn, {new['id']}.")


@click.command()
@click.argument("turn")
@json_option
def withdraw(turn: str, as_json: bool) -> None:
    """Cancel one turn that is queued or held, without stopping anything."""
    cancelled = Client().post(path("turns", turn, "withdraw"))
    report(cancelled, as_json, f"Withdrawn. @{cancelled['member']} will not act on it.")


@click.command("send-now")
@click.argument("turn")
@json_option
def send_now(turn: str, as_json: bool) -> None:
    """Give the messages of a waiting turn to its member's running turn."""
    found = Client().post(path("turns", turn, "now"))
    report(found, as_json, f"@{found['member']} gets them at its next tool boundary.")


@click.command("run-when-free")
@click.argument("turn")
@json_option
def run_when_free(turn: str, as_json: bool) -> None:
    """Give Go to a turn that met a busy project, or that background work blocks."""
    found = Client().post(path("turns", turn, "go"))
    report(found, as_json, f"@{found['member']} gets an authorised turn as soon as its project is free.")


@click.command()
@click.argument("turn")
@json_option
def unblock(turn: str, as_json: bool) -> None:
    """End the background work that blocks a turn, and let the turn run."""
    found = Client().post(path("turns", turn, "unblock"))
    report(found, as_json, f"The background work of @{found['member']} is being ended.")


@click.command()
@click.argument("turn")
@json_option
def abandon(turn: str, as_json: bool) -> None:
    """Give up a turn that is cut off from its runner."""
    report(Client().post(path("turns", turn, "abandon")), as_json, "Abandoned.")


@click.command()
@click.argument("room")
@json_option
def cards(room: str, as_json: bool) -> None:
    """List a room's cards: run requests, task proposals, questions, plans and requests for permission."""
    found = Client().everything(path("rooms", room, "cards"))
    columns = ("id", "kind", "member", "state", "decided_by", "asks")
    table(found, as_json, *columns, asks=what_card_asks)


def what_card_asks(card: Row) -> str:
    if card["tool"]:
        return f"{card['tool']}: {card['action']}"
    return str(card["title"] or card["description"]) or " ".join(each["text"] for each in card["questions"])


@click.command()
@click.argument("card")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@json_option
def answer(card: str, texts: tuple[str, ...], as_json: bool) -> None:
    """Answer a terminal's question. Give one TEXT for each question on the card."""
    answered = Client().post(path("cards", card, "answer"), {"answers": texts})
    report(answered, as_json, f"@{answered['member']} gets your answer.")


@click.command()
@click.argument("card")
@json_option
def go(card: str, as_json: bool) -> None:
    """Give Go to a run request, a plan or a request for permission."""
    decided = Client().post(path("cards", card, "go"))
    outcome = "gets an authorised turn" if decided["kind"] == "run" else "goes ahead"
    report(decided, as_json, f"@{decided['member']} {outcome}.")


@click.command()
@click.argument("card")
@json_option
def no(card: str, as_json: bool) -> None:
    """Reject a run request, a plan or a request for permission."""
    report(Client().post(path("cards", card, "no")), as_json, "Rejected.")


@click.command()
@click.argument("room", required=False)
@click.option(
    "--by", type=click.Choice(["room", "member", "day", "turn"]), default="member", show_default=True
)
@click.option(
    "--days", type=click.IntRange(1, 3660), default=30, show_default=True, help="How far back, in UTC days."
)
@json_option
def usage(room: str | None, by: str, days: int, as_json: bool) -> None:
    """Show tokens and cost, of one room or of all that you see."""
    client = Client()
    if by != "turn":
        rows = client.get(path("rooms", room, "usage") if room else path("usage"), days=days)
    elif room:
        since = (time.time() // 86400 - days + 1) * 86400
        ran = [turn for turn in client.everything(path("rooms", room, "turns")) if turn["started"]]
        rows = [{**turn, "turn": turn["id"], "turns": 1} for turn in ran if turn["started"] >= since]
    else:
        raise click.UsageError("--by turn needs a ROOM.")
    keys = {"room": ["room"], "member": ["room", "member"], "day": ["day"], "turn": ["turn", "member"]}[by]
    totals: dict[tuple[str, ...], Row] = {}
    for row in rows:
        total = totals.setdefault(tuple(row[key] for key in keys), {key: row[key] for key in keys})
        for name, amount in {"turns": row["turns"], **row["usage"]}.items():
            total[name] = total.get(name, 0) + amount
    columns = (*keys, "turns", "input", "output", "cache_read", "cache_write", "tokens", "cost")
    table([totals[key] for key in sorted(totals)], as_json, *columns, cost=lambda row: f"${row['cost']:.4f}")
    if not as_json:
        for each in [client.get(path("rooms", room))] if room else client.get(path("rooms")):
            _show_budget(client, each)


def _show_budget(client: Client, room: Row) -> None:
    for measure, figure in (("tokens", "{:,} tokens"), ("cost", "${:.4f}")):
        if (budget := room[f"budget_{measure}"]) is not None and not room["archived"]:
            today = client.get(path("rooms", room["name"], "usage"), days=1)
            spent = figure.format(sum(row["usage"][measure] for row in today))
            show(f"Today (UTC), {room['name']} has spent {spent} of its budget of {figure.format(budget)}.")
