"""What the bot writes in a person's chat: notices with their buttons, messages and files."""

import asyncio
import time
from contextlib import suppress

from msgspec.structs import replace
from telegram.constants import FileSizeLimit

from actors.records import Card
from coordinator import views
from coordinator.api.guard import visible
from coordinator.channels.bridge.client import BotClient, Buttons, RejectedByTelegram
from coordinator.channels.bridge.parts import PART_UNITS, Block, revealed
from coordinator.channels.phrasebook import Phrasebook
from coordinator.channels.records import Channel, ChatMessage, Notice
from coordinator.core import Core
from coordinator.files import IMAGES
from coordinator.needs import Need
from protocol.frames import File

MAX_TEXT = 5 * PART_UNITS  # characters of a message; a longer one comes as a file
MAX_SEPARATE = 3  # more notices without buttons than this are gathered into one
MAX_BURST = 5  # parts of one text that are sent at once; Telegram allows only short bursts
MAX_LISTED = 20
REPLY_SECONDS = 30 * 86400  # for how long a reply to a chat message finds its room


def chat_id(channel: Channel) -> int:
    assert channel.chat
    return channel.chat.id


class ChatCarrier:
    longest_pause = 1.0  # Telegram asks for no more than one message a second in a chat

    def __init__(self, core: Core, client: BotClient) -> None:
        self._core, self._store, self._client = core, core.store, client

    async def announce(self, channel: Channel, phrases: Phrasebook, needs: list[Need]) -> list[Notice]:
        """A need with buttons must have a message of its own. The others can share one."""
        plain = [need for need in needs if not (self._decisions(phrases, need) or _is_question(need))]
        if len(plain) > MAX_SEPARATE:
            lines = "\n".join(map(phrases.headline, plain[:MAX_LISTED]))
            await self.write(
                channel, [Block(phrases.digest(plain)), Block(lines), Block(phrases.link_to_needs_you())]
            )
            return [Notice(channel=channel.id, need=need.id, room=need.room) for need in plain]
        need = needs[0]
        try:
            return await self._announce_one(channel, phrases, need)
        except RejectedByTelegram:
            # The API will never take that message, and trying for ever would hold up every later notice.
            await self.write(channel, [Block(phrases.headline(need)), Block(phrases.link(need))])
            return [Notice(channel=channel.id, need=need.id, room=need.room)]

    async def _announce_one(self, channel: Channel, phrases: Phrasebook, need: Need) -> list[Notice]:
        about = self.subject(channel, need.room, need.seq, phrases.member_of(need))
        about.turn = need.turn.id if need.turn else None
        about.question = need.id if _is_question(need) else None
        buttons = self._decisions(phrases, need)
        notice = Notice(channel=channel.id, need=need.id, room=need.room)
        if need.card:
            last = await self.write(channel, _card_blocks(phrases, need, need.card), buttons, about)
            return [replace(notice, buttons_on=last)]
        heading, link = Block(phrases.headline(need)), Block(phrases.link(need))
        if buttons:
            last = await self.write(channel, [heading, Block(phrases.text(need)), link], buttons, about)
            return [replace(notice, buttons_on=last)]
        if channel.with_text:
            await self.show(channel, phrases, about, heading)
        else:
            await self.write(channel, [heading, link], [[(phrases.say("Show"), "show")]], about)
        return [notice]

    def _decisions(self, phrases: Phrasebook, need: Need) -> Buttons:
        """A task proposal has none, since it is decided only in the panel."""
        if need.card and need.card.kind == "question":
            return _option_buttons(need.card)
        if need.card and need.card.kind != "task":
            return [[(phrases.say("Go"), f"go {need.card.id}"), (phrases.say("No"), f"no {need.card.id}")]]
        if need.turn and need.kind == "held":
            return [
                [(phrases.say("Continue"), f"continue {need.turn.id}"), stop_button(phrases, need.turn.id)]
            ]
        return []

    async def withdraw(self, channel: Channel, phrases: Phrasebook, notice: Notice) -> None:
        if notice.buttons_on is None:
            return
        card = self._store.card(notice.need)
        with suppress(
            RejectedByTelegram
        ):  # the person has deleted the message, or it has been changed already
            if card and visible(self._core, self._core.directory.people[channel.person], card.room):
                await self._show_verdict(channel, phrases, notice.buttons_on, card)
            else:
                await self._client.remove_buttons(chat_id(channel), notice.buttons_on)

    async def _show_verdict(self, channel: Channel, phrases: Phrasebook, message: int, card: Card) -> None:
        about, view = self.subject_of(channel, message), views.card_view(card)
        need = Need(card.id, "card", card.room, card.created, about.seq if about else 0, card=view)
        part = self._client.pack(_card_blocks(phrases, need, view))[-1]
        part.text += f"\n\n{verdict(phrases, card)}"
        begun = [
            t for t in self._store.live_turns(card.room) if any(call.card == card.id for call in t.calls)
        ]
        buttons = [[stop_button(phrases, begun[0].id)]] if begun else []
        await self._client.rewrite(chat_id(channel), message, part, buttons)

    async def send_test(self, channel: Channel, phrases: Phrasebook) -> None:
        await self.write(channel, [Block(phrases.test_notice())])

    async def show(self, channel: Channel, phrases: Phrasebook, about: ChatMessage, heading: Block) -> None:
        """Send the text that a notice is about, with its files.

        A notice names only a chain's last reply. If the person called several members, each one's comes.
        """
        last = None if about.turn else self._store.message(about.room, about.seq)
        chain = self._store.chain_turns(last.chain) if last and last.chain else []
        called = [turn for turn in chain if turn.lead.origin.commander and turn.reply]
        for turn in called if len(called) > 1 else ():
            if turn.reply and turn.reply < about.seq:
                earlier = self.subject(channel, about.room, turn.reply, turn.member)
                await self._show_one(channel, phrases, earlier, Block(f"@{turn.member}"))
        await self._show_one(channel, phrases, about, heading)

    async def _show_one(
        self, channel: Channel, phrases: Phrasebook, about: ChatMessage, heading: Block
    ) -> None:
        turn = self._store.turn(about.turn) if about.turn else None
        message = None if turn else self._store.message(about.room, about.seq)
        text = phrases.line(turn.story[-1].line) if turn else phrases.text_of(message)
        link = Block(phrases.link_to(about.room, about.seq))
        await self.write(channel, [heading, Block(text if len(text) <= MAX_TEXT else ""), link], (), about)
        if len(text) > MAX_TEXT:
            sent = await self._client.send_file(chat_id(channel), f"{about.seq}.txt", text.encode(), False)
            self.remember(about, sent)
        for file in message.files if message else ():
            if sent_file := await self._send_file(channel, file):
                self.remember(about, sent_file)
            else:
                apology = phrases.say("{name} cannot be sent here. Open it in the panel.", name=file.name)
                await self.write(channel, [Block(apology)], (), about)

    async def _send_file(self, channel: Channel, file: File) -> int | None:
        if file.size > FileSizeLimit.FILESIZE_UPLOAD:
            return None
        with suppress(OSError, RejectedByTelegram):
            content = await asyncio.to_thread(self._core.files.path(file).read_bytes)
            if file.suffix in IMAGES and file.size <= FileSizeLimit.PHOTOSIZE_UPLOAD:
                with suppress(
                    RejectedByTelegram
                ):  # a photo's sides have limits too, which a document's have not
                    return await self._client.send_file(chat_id(channel), file.name, content, as_photo=True)
            return await self._client.send_file(chat_id(channel), file.name, content, as_photo=False)
        return None

    async def write(
        self, channel: Channel, blocks: list[Block], buttons: Buttons = (), about: ChatMessage | None = None
    ) -> int:
        """Returns the last part's number. It has the buttons, so that nobody decides on half an action."""
        parts, sent = self._client.pack(blocks), 0
        for number, part in enumerate(parts):
            if number >= MAX_BURST:
                await asyncio.sleep(self.longest_pause)
            sent = await self._client.send(chat_id(channel), part, buttons if part is parts[-1] else ())
            if about:
                self.remember(about, sent)
        return sent

    # What each chat message is about

    def subject(self, channel: Channel, room: str, seq: int, member: str | None) -> ChatMessage:
        return ChatMessage(channel=channel.id, id=0, room=room, at=time.time(), seq=seq, member=member)

    def subject_of(self, channel: Channel, message: int) -> ChatMessage | None:
        return next(
            iter(self._store.select(ChatMessage, "WHERE channel = ? AND id = ?", channel.id, message)), None
        )

    def remember(self, about: ChatMessage, message: int) -> None:
        if self._core.notifier.channel(about.channel):
            too_old = self._store.select(ChatMessage, "WHERE at < ? LIMIT 100", time.time() - REPLY_SECONDS)
            self._store.commit([replace(about, id=message)], too_old)


def stop_button(phrases: Phrasebook, turn: str) -> tuple[str, str]:
    """It names a turn, so that it can be refused once that turn's chain has ended."""
    return phrases.say("Stop"), f"stop {turn}"


def _is_question(need: Need) -> bool:
    return need.card is not None and need.card.kind == "question"


def _option_buttons(card: views.CardView) -> Buttons:
    """One press is a whole answer only to a single question that takes a single option."""
    if len(card.questions) != 1 or card.questions[0].multiple:
        return []
    options = enumerate(card.questions[0].options)
    return [[(option.label[:60], f"answer {card.id} {index}")] for index, option in options]


def _card_blocks(phrases: Phrasebook, need: Need, card: views.CardView) -> list[Block]:
    heading, link = Block(phrases.headline(need)), Block(phrases.link(need))
    if card.kind == "task":
        advice = phrases.say("A task proposal is decided in the panel.")
        return [heading, Block(card.title), Block(card.description), Block(advice), link]
    if card.kind == "question":
        advice = phrases.say(
            "To answer in your own words, reply to this message, with one line for each question."
        )
        return [heading, *(Block(each.with_options) for each in card.questions), Block(advice), link]
    if card.kind == "plan":
        return [heading, Block(card.description), link]
    action = Block(revealed(f"{card.tool}: {card.action}"), verbatim=True)
    return [heading, action, Block(card.reason and phrases.say("Why: {reason}", reason=card.reason)), link]


def verdict(phrases: Phrasebook, card: Card) -> str:
    match card.state:
        case "approved" if card.kind == "question":
            return phrases.say("Answered by {by}.", by=card.decided_by)
        case "approved":
            return phrases.say("Approved by {by}.", by=card.decided_by)
        case "rejected":
            return phrases.say("Rejected by {by}.", by=card.decided_by)
    return phrases.say("This card is no longer open.")
