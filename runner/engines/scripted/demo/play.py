"""One turn of the demo. The moderator, web, adds a coupon field and asks api to work out the discount.

The demo runs with no fence. So it uses tools only in the sample projects, and no text from the room ever
becomes a command or a path.
"""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.engines.scripted.demo import samples, words
from runner.engines.scripted.demo.words import Words

if TYPE_CHECKING:
    from runner.engines.scripted.engine import ScriptedEngine

PAUSE_SECONDS = 0.3  # before each tool call, so that a person can follow the work
TEST_COMMAND = "python3 -B -m unittest"

_ASKS_FOR_COUPONS = re.compile("coupon|discount|کوپن|تخفیف", re.IGNORECASE)
_PERSIAN_LETTER = re.compile("[\u0621-\u06cc]")
_REVIEWED_PLACE = re.compile(r"^> `{3,}diff\n> ([\w./-]+:\d+)$", re.MULTILINE)


class DemoTurn:
    def __init__(self, engine: "ScriptedEngine", prompt: str) -> None:
        self._engine = engine
        closing = prompt.rpartition("[Your turn: ")[2]
        self._is_authorised = not closing.startswith("consultative")
        callers: list[tuple[str, str]] = re.findall(r"(@?)[^\s@]+ in #(\d+)", closing)
        at_sign, self._message_number = callers[-1] if callers else ("", "")
        self._is_called_by_person = not at_sign
        quoted = re.search(rf"^\[#{self._message_number} .*\n((?:>.*\n)+)", prompt, re.MULTILINE)
        self._message = re.sub(r"(?m)^> ?", "", quoted[1]) if quoted else ""
        # The panel's button sends the first message in the browser's language, and each reply follows it.
        self._is_persian = bool(_PERSIAN_LETTER.search(self._message))
        members = re.findall(r"^- @([^\s:]+)", engine.brief, re.MULTILINE)
        self._other_members = [member for member in members if member != engine.handle]
        folder, samples_folder = Path.cwd(), engine.flags.get("samples")
        is_sample = samples_folder and folder.parent == Path(samples_folder).resolve()
        self._sample = folder.name if is_sample else None

    def play(self) -> None:
        may_work = self._sample and self._is_authorised
        wants_coupons = may_work and _ASKS_FOR_COUPONS.search(self._message)
        if may_work and (places := _REVIEWED_PLACE.findall(self._message)):
            self._note_review(places)
        elif self._sample == "web" and self._translate(words.API_IS_DONE) in self._message:
            self._say(words.WEB_SUMS_UP)  # the answer came after the `ask` tool had stopped waiting
        elif wants_coupons and self._sample == "web":
            self._add_coupon_field()
        elif wants_coupons and self._sample == "api":
            self._add_discount()
        else:
            self._explain_the_script()

    def _add_coupon_field(self) -> None:
        self._say(words.WEB_BEGINS)
        self._use("Read", file_path="checkout.html")
        self._use("Write", file_path="checkout.html", content=samples.CHECKOUT_WITH_COUPON)
        if "api" not in self._other_members:
            self._say(words.WEB_IS_ALONE)
            return
        self._say(words.WEB_WILL_ASK)
        answer = self._use("mcp__room__ask", member="api", question=self._translate(words.WEB_ASKS))
        is_done = self._translate(words.API_IS_DONE) in answer
        self._say(words.WEB_SUMS_UP if is_done else words.WEB_HAS_NO_RESULT)

    def _add_discount(self) -> None:
        cart = self._use("Read", file_path="cart.py")
        if cart in (samples.CART_WITH_FREE_ORDERS, samples.CART_WITH_MINIMUM_ORDER):
            self._say(words.API_HAS_COUPONS)
            return
        self._say(words.API_BEGINS)
        self._use("Write", file_path="test_cart.py", content=samples.TESTS_WITH_COUPONS)
        self._use("Write", file_path="cart.py", content=samples.CART_WITH_MISTAKE)
        self._run_tests()
        self._say(words.API_FOUND_MISTAKE)
        answer = self._ask_about_small_orders()
        if answer == self._translate(words.MINIMUM_ORDER):
            cart, report = samples.CART_WITH_MINIMUM_ORDER, [words.MINIMUM_ORDER_MEANS]
        else:
            cart, report = samples.CART_WITH_FREE_ORDERS, [words.FREE_ORDER_MEANS]
            if answer != self._translate(words.FREE_ORDER):
                report.append(words.API_CHOSE_ITSELF)
        self._use("Write", file_path="cart.py", content=cart)
        if self._run_tests():
            self._engine.say(" ".join(map(self._translate, [words.API_IS_DONE, *report])))
        else:
            self._say(words.API_TESTS_STILL_FAIL)

    def _run_tests(self) -> bool:
        """Whether they pass. The machine may have no Python but the one that runs Otagh."""
        own_python = str(Path(sys.executable).parent)
        if not (path := os.environ.get("PATH", os.defpath)).startswith(own_python):
            os.environ["PATH"] = f"{own_python}:{path}"
        return self._use("Bash", command=TEST_COMMAND).endswith("OK")

    def _ask_about_small_orders(self) -> str:
        options = [
            {"label": self._translate(label), "description": self._translate(meaning)}
            for label, meaning in (
                (words.FREE_ORDER, words.FREE_ORDER_MEANS),
                (words.MINIMUM_ORDER, words.MINIMUM_ORDER_MEANS),
            )
        ]
        question = {"question": self._translate(words.QUESTION), "options": options}
        return self._use("AskUserQuestion", questions=[question])

    def _note_review(self, places: list[str]) -> None:
        """The note has a file of its own, so that it cannot clash with an Undo of the reviewed turn."""
        earlier = self._use("Read", file_path="TODO.md") if Path("TODO.md").exists() else "# To do\n"
        review = self._message.removeprefix(f"@{self._engine.handle}").strip()
        self._use("Write", file_path="TODO.md", content=f"{earlier}\n{review}\n")
        self._say(words.REVIEW_IS_NOTED, places=", ".join(f"`{place}`" for place in places))

    def _explain_the_script(self) -> None:
        """The reply mentions another terminal only when a person asks for that."""
        reply = words.AUTHORISED_REPLY if self._is_authorised else words.CONSULTATIVE_REPLY
        paragraphs = [self._translate(reply, folder=Path.cwd().name)]
        named = re.findall(r"\b(?:ask|tell)\s+@?([\w\u200c-]+)", self._message.casefold())
        member = next((each for each in self._other_members if each.casefold() in named), None)
        if self._is_called_by_person and member:
            paragraphs.append(self._translate(words.HAND_OVER, member=member, number=self._message_number))
        elif self._is_called_by_person and self._sample:
            paragraphs.append(self._translate(words.HOW_TO_BEGIN))
        self._engine.say("\n\n".join(paragraphs))

    def _translate(self, text: Words, **facts: str) -> str:
        return (text.persian if self._is_persian else text.english).format(**facts)

    def _say(self, text: Words, **facts: str) -> None:
        self._engine.say(self._translate(text, **facts))

    def _use(self, tool: str, **arguments: Any) -> str:
        self._engine.take({"pause": PAUSE_SECONDS}, {})
        return self._engine.use(tool, arguments)
