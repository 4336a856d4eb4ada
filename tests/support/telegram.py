"""A Bot API on loopback. It keeps to the documented limits, and can refuse, hang and repeat itself."""

import itertools
import json
import threading
import time
from collections import defaultdict, deque
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, unquote

from tests.support.stack import until
from tests.support.standins import HttpStandIn

TOKEN = "4242:the-bots-own-token"


def failure(status, description, **parameters):
    return status, {"ok": False, "error_code": status, "description": description, "parameters": parameters}


def _arguments(headers, body):
    if not headers.get("content-type", "").startswith("multipart"):
        return dict(parse_qsl(body.decode()))
    form = message_from_bytes(
        f"content-type: {headers['content-type']}\r\n\r\n".encode() + body, policy=policy.HTTP
    )
    parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
    return {
        name: (part.get_filename(), part.get_payload(decode=True))
        if part.get_filename()
        else part.get_content()
        for name, part in parts.items()
    }


class BotApi(HttpStandIn):
    def __init__(self):
        super().__init__()
        self.waiting = []  # updates that have not been confirmed
        self.repeats = False  # if set, nothing is ever confirmed
        self.trouble = defaultdict(deque)  # for each method, its next answers: a failure, or "hang"
        self.blocked = set()
        self.calls = []
        self.sent = []
        self.flashes = {}
        self.files = {}
        self.update_numbers = itertools.count(1000)
        self.numbers = itertools.count(1)
        self._changed = threading.Condition()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def answer(self, path, headers, body):
        *_, bot, method = unquote(path).split("/")
        if bot != f"bot{TOKEN}":
            return failure(401, "Unauthorized")
        if path.startswith("/file/"):
            return 200, self.files[method]
        arguments = _arguments(headers, body)
        self.calls.append((method, time.monotonic()))
        if self.trouble[method]:
            if (trouble := self.trouble[method].popleft()) == "hang":
                self.closing.wait(60)
                return failure(502, "Bad Gateway")
            return trouble
        if int(arguments.get("chat_id", 0)) in self.blocked:
            return failure(403, "Forbidden: bot was blocked by the user")
        if cause := self._broken_limit(arguments):
            return failure(400, f"Bad Request: {cause}")
        return 200, {"ok": True, "result": self._result(method, arguments)}

    @staticmethod
    def _broken_limit(arguments):
        if "text" in arguments and "chat_id" in arguments:
            units = len(arguments["text"].encode("utf-16-le")) // 2
            if not arguments["text"].strip() or units > 4096:
                return "message is empty or too long"
            if any(
                each["offset"] + each["length"] > units
                for each in json.loads(arguments.get("entities", "[]"))
            ):
                return "entity ends after the text"
        if any(len(data.encode()) > 64 for data in _buttons(arguments).values()):
            return "BUTTON_DATA_INVALID"
        return None

    def _result(self, method, arguments):
        match method:
            case "getMe":
                return {"id": 4242, "is_bot": True, "first_name": "Bot", "username": "shop_bot"}
            case "getUpdates":
                return self._updates(int(arguments.get("offset", 0)), int(arguments.get("timeout", 0)))
            case "getFile":
                id = arguments["file_id"]
                return {"file_id": id, "file_unique_id": id, "file_path": id}
            case "answerCallbackQuery":
                self.flashes[arguments["callback_query_id"]] = arguments.get("text", "")
                return True
            case "editMessageText" | "editMessageReplyMarkup":
                (message,) = [each for each in self.sent if each["id"] == int(arguments["message_id"])]
                message.update(arguments, buttons=_buttons(arguments), edited=True)
            case "sendMessage" | "sendPhoto" | "sendDocument":
                message = {"text": "", **arguments, "id": next(self.numbers), "buttons": _buttons(arguments)}
                self.sent.append(message | {"arrived": time.time()})
        return _message(message["id"], int(message["chat_id"]))

    def _updates(self, offset, seconds):
        with self._changed:
            if not self.repeats:
                self.waiting = [update for update in self.waiting if update["update_id"] >= offset]
            self._changed.wait_for(lambda: self.waiting or self.trouble["getUpdates"], min(seconds, 2))
            return self.waiting[-100:]

    def add_update(self, **update):
        with self._changed:
            self.waiting.append({"update_id": next(self.update_numbers), **update})
            self._changed.notify_all()

    def times_of(self, method):
        return [at for called, at in self.calls if called == method]


def _buttons(arguments):
    rows = json.loads(arguments.get("reply_markup", "{}")).get("inline_keyboard", [])
    return {button["text"]: button["callback_data"] for row in rows for button in row}


def _message(id, chat):
    return {
        "message_id": id,
        "date": int(time.time()),
        "chat": {"id": chat, "type": "private" if chat > 0 else "group"},
    }


class Phone:
    """One Telegram user. A negative number is a group that they write in."""

    def __init__(self, api, chat):
        self.api, self.chat = api, chat
        self.user = {"id": abs(chat), "is_bot": False, "first_name": "Somebody"}
        self._read = set()

    def link(self, client, **choices):
        self.write(f"/start {client.post('/api/telegram/code', json=choices).json()['code']}")
        self.next("/unlink")
        return self

    def write(self, text=None, reply_to=None, **more):
        message = _message(next(self.api.numbers), self.chat) | {"from": self.user, **more}
        if text:
            message["text"] = text
        if reply_to:
            message["reply_to_message"] = _message(reply_to["id"], self.chat)
        self.api.add_update(message=message)

    def file(self, content, **fields):
        id = f"file{next(self.api.numbers)}"
        self.api.files[id] = content
        return {"file_id": id, "file_unique_id": id, "file_size": len(content), **fields}

    def tap(self, message, data):
        """Returns the press's id at once."""
        id = str(next(self.api.numbers))
        press = {"id": id, "from": self.user, "chat_instance": "1", "data": data}
        self.api.add_update(callback_query=press | {"message": _message(message["id"], self.chat)})
        return id

    def press(self, message, label=None, data=None):
        """Returns what the bot flashes on the screen."""
        id = self.tap(message, data or message["buttons"][label])
        until(lambda: id in self.api.flashes)
        return self.api.flashes[id]

    @property
    def messages(self):
        return [each for each in self.api.sent if int(each["chat_id"]) == self.chat]

    def next(self, words):
        """Waits for a message with these words that this method has not returned before."""
        found = until(lambda: [m for m in self.messages if words in m["text"] and m["id"] not in self._read])[
            0
        ]
        self._read.add(found["id"])
        return found
