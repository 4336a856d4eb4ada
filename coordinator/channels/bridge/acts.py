"""Turns what a person writes or presses in Telegram into the commands that the panel gives.

The room judges each command when it comes, as it does one from that person's API token.
"""

import asyncio
import hashlib
import re
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import telegram
from msgspec.structs import replace

from actors.records import Card, Room
from actors.room import commands
from actors.rules.names import fold
from actors.turn import LIVE, Turn
from coordinator.api.guard import visible
from coordinator.channels.bridge.carrier import ChatCarrier, stop_button, verdict
from coordinator.channels.bridge.client import BotClient, Buttons
from coordinator.channels.bridge.parts import Block, Part
from coordinator.channels.phrasebook import Phrasebook
from coordinator.channels.records import Channel, ChatMessage
from coordinator.core import Core
from protocol.errors import Refusal
from protocol.frames import File

MAX_STRANGERS = 100  # answers in a minute to chats that are not linked
FOR_ONE_STRANGER = 3
MAX_ROOM_BUTTONS = 50


def _room_code(name: str) -> str:
    """A button carries 64 bytes, which a room's name can exceed."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _as_markdown(message: telegram.Message) -> str:
    """Telegram sends formatting apart from the text.

    Without it a link would lose its address, and a handle in code or in a quotation would call its member.
    """
    units = (message.text or message.caption or "").encode("utf-16-le")
    pieces, end = [], 0
    for entity in sorted(message.entities or message.caption_entities, key=lambda e: (e.offset, -e.length)):
        start, stop = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if start >= end and (marked := _marked(entity, units[start:stop].decode("utf-16-le"))):
            pieces += [units[end:start].decode("utf-16-le"), marked]
            end = stop
    return "".join([*pieces, units[end:].decode("utf-16-le")]).strip("\n")


def _marked(entity: telegram.MessageEntity, text: str) -> str | None:
    longer_run = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    match entity.type:
        case "text_link":
            return f"[{text}](<{entity.url}>)"
        case "code":
            return f"{longer_run} {text} {longer_run}" if "`" in text else f"`{text}`"
        case "pre":
            return f"\n``{longer_run}{entity.language or ''}\n{text}\n``{longer_run}\n"
        case "blockquote" | "expandable_blockquote":
            return "\n> " + text.replace("\n", "\n> ") + "\n\n"
    return None


class Acts:
    def __init__(self, core: Core, client: BotClient, carrier: ChatCarrier) -> None:
        self.core, self.client, self.carrier = core, client, carrier
        self._answering: set[asyncio.Task[None]] = set()
        self._strangers: list[tuple[float, int]] = []  # when each was answered, and its chat

    def later(self, answer: Coroutine[Any, Any, object]) -> None:
        """No update waits for an answer to the one before, which a slow API could hold up for long."""

        async def send() -> None:
            with suppress(Refusal):
                await answer

        task = asyncio.create_task(send())
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def pressed(self, press: telegram.CallbackQuery) -> None:
        channel = self.core.bridge.channel_of(press.from_user.id)
        phrases = self.core.notifier.phrases(channel) if channel else self._phrases_for(press.from_user)
        try:
            if not channel or not press.message or press.message.chat.id != press.from_user.id:
                raise Refusal(_not_linked(phrases))
            answer, refused = await Visitor(self, channel).press(press), False
        except Refusal as refusal:
            answer, refused = phrases.refusal(refusal), True
        self.later(self.client.answer_press(press.id, answer, alert=refused))

    async def written(self, messages: list[telegram.Message]) -> None:
        """One message, or the several that make an album."""
        first = messages[0]
        phrases, text = self._phrases_for(first.from_user), first.text or ""
        if first.chat.type != telegram.Chat.PRIVATE:
            self._answer_stranger(first.chat.id, phrases.say("I work only in a private chat."))
        elif channel := self.core.bridge.link(first.chat.id, text.removeprefix("/start")):
            Visitor(self, channel).welcome()
        elif channel := self.core.bridge.channel_of(first.chat.id):
            self.core.notifier.retry_now(channel.id)  # whoever writes to the bot no longer blocks it
            await Visitor(self, channel).write(messages)
        else:
            self._answer_stranger(first.chat.id, _not_linked(phrases))

    def _phrases_for(self, user: telegram.User | None) -> Phrasebook:
        return Phrasebook(self.core.store, "", "fa" if user and user.language_code == "fa" else "en")

    def _answer_stranger(self, chat: int, text: str) -> None:
        """Answering a flood would spend the allowance of messages that the notices need."""
        now = time.monotonic()
        self._strangers = [(at, known) for at, known in self._strangers if at > now - 60]
        answered = [known for _, known in self._strangers]
        if len(answered) < MAX_STRANGERS and answered.count(chat) < FOR_ONE_STRANGER:
            self._strangers.append((now, chat))
            self.later(self.client.send(chat, Part(text)))


def _not_linked(phrases: Phrasebook) -> str:
    return phrases.say(
        "This chat is not linked. Get a code from Notices in the panel, and send it here within 10 minutes."
    )


class Visitor:
    """One update from a linked person."""

    def __init__(self, acts: Acts, channel: Channel) -> None:
        assert channel.chat
        self._acts, self._core, self._store, self._carrier = acts, acts.core, acts.core.store, acts.carrier
        self._channel, self._chat, self._person = channel, channel.chat, channel.person
        self._phrases = acts.core.notifier.phrases(channel)
        self.say = self._phrases.say

    def _answer(self, text: str, buttons: Buttons = (), about: ChatMessage | None = None) -> None:
        self._acts.later(self._carrier.write(self._channel, [Block(text)], buttons, about))

    def welcome(self) -> None:
        linked = self.say("This chat is linked to {person}.", person=self._person)
        help = self.say(
            "Reply to a notice to answer in its room. "
            "Any other message goes to the room that you have chosen.\n"
            "/rooms chooses a room\n/stop stops its work\n/text turns message text in notices on or off\n"
            "/unlink ends this link"
        )
        self._answer(f"{linked}\n\n{help}")

    # Rooms

    def _room(self, name: str | None) -> Room:
        """What a person may not see is, to them, what does not exist."""
        if room := visible(self._core, self._core.directory.people[self._person], name or ""):
            return room
        raise Refusal(self.say("That is gone, or you no longer have access to it."))

    def _room_to_command(self, name: str | None) -> Room:
        room, person = self._room(name), self._core.directory.people[self._person]
        if not (person.owner or person.commands):
            raise Refusal(self.say("You may read, but have no right to command terminals."))
        return room

    def _open_rooms(self) -> list[Room]:
        person = self._core.directory.people[self._person]
        rooms = (room for room in self._store.rooms() if room.behaviour.is_conversation and not room.archived)
        return [room for room in rooms if visible(self._core, person, room.name)]

    def _offer_rooms(self, question: str) -> None:
        buttons = [
            [(self._phrases.room_title(room.name)[:60], f"room {_room_code(room.name)}")]
            for room in self._open_rooms()[:MAX_ROOM_BUTTONS]
        ]
        self._answer(question if buttons else self.say("You are in no room."), buttons)

    def _choose(self, room: Room) -> str:
        self._core.notifier.change(self._channel.id, chat=replace(self._chat, room=room.name))
        return self.say("Your messages now go to {room}.", room=self._phrases.room_title(room.name))

    # Buttons

    async def press(self, press: telegram.CallbackQuery) -> str:
        """Returns what to flash on the screen."""
        assert press.message
        match (press.data or "").split():
            case ["go" | "no" as word, card]:
                return await self._decide(self._pending_card(card), commands.DecideRun, word == "go")
            case ["answer", id, index]:
                asked = self._pending_card(id)
                labels = [option.label for question in asked.questions for option in question.options]
                if label := {str(number): label for number, label in enumerate(labels)}.get(index):
                    return await self._decide(asked, commands.AnswerQuestion, [label])
            case ["continue", id]:
                turn = self._turn(id)
                if turn.state == "held" and await self._command(
                    turn.room, commands.Continue, turn.continue_line
                ):
                    return self.say("The chain goes on.")
            case ["stop", id]:
                turn = self._turn(id)
                if any(each.state in LIVE for each in self._store.chain_turns(turn.lead.chain)):
                    return await self._stop(turn.room, f"press {press.id}")
            case ["show"] if about := self._carrier.subject_of(self._channel, press.message.message_id):
                heading = Block(self._phrases.room_title(self._room(about.room).name))
                self._acts.later(self._carrier.show(self._channel, self._phrases, about, heading))
                return ""
            case ["room", code]:
                for room in self._open_rooms():
                    if _room_code(room.name) == code:
                        self._answer(self._choose(room))
                        return ""
        raise Refusal(self._out_of_date())

    def _out_of_date(self) -> str:
        return self.say("That button is out of date, so nothing was done.")

    def _turn(self, id: str) -> Turn:
        turn = self._store.turn(id)
        self._room_to_command(turn.room if turn else None)
        assert turn
        return turn

    async def _command(self, room: str, kind: type, *values: object) -> Any:
        return await self._core.ask(self._room_to_command(room).name, kind(self._person, *values))

    def _pending_card(self, id: str) -> Card:
        card = self._store.card(id)
        self._room_to_command(card.room if card else None)
        assert card
        if card.state != "pending":
            raise Refusal(f"{self._out_of_date()} {verdict(self._phrases, card)}")
        return card

    async def _decide(self, card: Card, command: type, decision: object) -> str:
        await self._command(card.room, command, card.id, decision)
        return verdict(self._phrases, self._store.card(card.id) or card)

    async def _reply(self, place: ChatMessage, text: str, messages: list[telegram.Message]) -> None:
        """A reply to an open question answers it. Anything else is a message to the room."""
        card = self._store.card(place.question) if place.question else None
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        answers = [text.strip()] if card and len(card.questions) == 1 else lines
        if card and card.state == "pending":
            if any(message.effective_attachment for message in messages):
                raise Refusal(
                    self.say("An answer can hold only text. Send the file in a message of its own.")
                )
            self._answer(await self._decide(card, commands.AnswerQuestion, answers))
        elif card and (card.decided_by, card.answers) == (self._person, answers):
            self._answer(verdict(self._phrases, card))  # the update has come again, after a crash
        else:
            await self._post(place, text, messages)

    async def _stop(self, room: str, key: str) -> str:
        await self._command(room, commands.Stop, None, key)
        return self.say("Stopped the work in {room}.", room=self._phrases.room_title(room))

    # Messages

    async def write(self, messages: list[telegram.Message]) -> None:
        text = "\n".join(filter(None, map(_as_markdown, messages)))
        word, _, argument = text.partition(" ")
        try:
            match word.lower():
                case "/start" if argument:
                    self._answer(
                        self.say("That code is wrong, used or expired. This chat stays linked as it was.")
                    )
                case "/start" | "/help":
                    self.welcome()
                case "/rooms" | "/room":
                    self._choose_by_name(argument.strip())
                case "/text":
                    self._switch_text(messages[0].message_id)
                case "/unlink":
                    self._answer(self.say("This chat is no longer linked."))
                    self._core.notifier.remove(self._channel)
                case "/stop":
                    if place := self._destination(messages[0]):
                        self._answer(await self._stop(place.room, self._key(messages[0])))
                case _:
                    if place := self._destination(messages[0]):
                        await self._reply(place, text, messages)
        except Refusal as refusal:
            self._answer(self.say("Nothing was done: {cause}", cause=self._phrases.refusal(refusal)))

    def _choose_by_name(self, name: str) -> None:
        if room := next((room for room in self._open_rooms() if fold(room.name) == fold(name)), None):
            self._answer(self._choose(room))
        else:
            self._offer_rooms(self.say("Which room?"))

    def _switch_text(self, message: int) -> None:
        if message == self._chat.text_switched_by:
            return
        chat = replace(self._chat, text_switched_by=message)
        self._core.notifier.change(self._channel.id, with_text=not self._channel.with_text, chat=chat)
        if self._channel.with_text:
            self._answer(self.say("Notices no longer hold message text."))
        else:
            self._answer(self.say("Notices now hold message text."))

    def _key(self, message: telegram.Message) -> str:
        return f"telegram {self._channel.id} {message.message_id}"

    def _destination(self, message: telegram.Message) -> ChatMessage | None:
        """A room is never guessed from the latest notice, since another could arrive while they type."""
        if replied_to := message.reply_to_message:
            if about := self._carrier.subject_of(self._channel, replied_to.message_id):
                return about
            raise Refusal(self.say("The message that you replied to belongs to no room."))
        rooms = [room.name for room in self._open_rooms() if room.behaviour.is_made_by_owner]
        if room := self._chat.room or (rooms[0] if len(rooms) == 1 else None):
            return self._carrier.subject(self._channel, room, 0, None)
        self._offer_rooms(self.say("Nothing was sent. Choose a room, then send it again."))
        return None

    async def _post(self, place: ChatMessage, text: str, messages: list[telegram.Message]) -> None:
        room = self._room_to_command(place.room)
        files = [await self._fetch_file(room, each) for each in messages if each.effective_attachment]
        # A reply to a terminal's own message calls it. A reply to a card or a failure has to mention it.
        answered = self._store.message(room.name, place.seq)
        reply_to = (
            place.seq if answered and (answered.kind, answered.author) == ("terminal", place.member) else None
        )
        needs_mention = place.member and not reply_to and room.behaviour.calls_by_mention
        if needs_mention and text.split()[:1] != [f"@{place.member}"]:
            separator = "\n" if text.startswith(("```", ">")) else " "
            text = f"@{place.member}{separator}{text}".strip()
        posted = await self._command(room.name, commands.Post, text, reply_to, files, self._key(messages[0]))
        only_member = posted.recipients[0] if len(posted.recipients) == 1 else None
        about = self._carrier.subject(self._channel, room.name, posted.seq, only_member)
        self._carrier.remember(about, messages[0].message_id)
        turns = self._store.chain_turns(posted.chain) if posted.chain else []
        self._answer(
            self._receipt(room, posted), [[stop_button(self._phrases, t.id) for t in turns[:1]]], about
        )

    def _receipt(self, room: Room, posted: commands.Posted) -> str:
        title, called = (
            self._phrases.room_title(room.name),
            " ".join(f"@{each}" for each in posted.recipients),
        )
        if called:
            receipt = self.say("Sent to {members} in {room}.", members=called, room=title)
        else:
            receipt = self.say("Recorded in {room}. It calls nobody.", room=title)
        if unknown := " ".join(f"@{each}" for each in posted.unknown):
            receipt += " " + self.say("No member is called {handles}.", handles=unknown)
        return receipt

    async def _fetch_file(self, room: Room, message: telegram.Message) -> File:
        given: telegram.PhotoSize | telegram.Document | telegram.Video | telegram.Audio
        if message.photo:
            given, name = message.photo[-1], "photo.jpg"  # the largest of its sizes
        elif document := message.document or message.video or message.audio:
            given, name = document, document.file_name or "file"
        else:
            raise Refusal(self.say("Only text, photos and files can be sent."))
        content = await self._acts.client.download(given.file_id, given.file_size)
        return await self._core.files.keep(room.name, self._person, name[:255], content)
