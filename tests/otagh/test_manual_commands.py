"""The console blocks of the guide and the task pages, typed in order, with the scripted engine.

Each line that a page shows under a command must be printed by it. In such a line, `…` stands for any text.
A placeholder such as `TURN` takes the printed value, and the commands after it use that value.
"""

import re
import shlex
from pathlib import Path

import pytest
import tomlkit
from markdown_it import MarkdownIt

from tests.support.git import git, repository
from tests.support.stack import Stack, until
from tests.support.standins import PushService
from tests.support.telegram import TOKEN, BotApi

DOCS = Path(__file__).parents[2] / "docs"
PLACEHOLDER = re.compile(r"\b(TURN|CARD|ID|TOKEN)\b")


def write(name, text):
    return {"tool": "Write", "input": {"file_path": name, "content": f"{text}\n"}}


def answer(handle, when, *tools, say):
    return {"handle": handle, "when": when, "steps": [*tools, {"say": say}]}


SCRIPT = [
    answer("infra", "which machine", say="On the build server."),
    answer(
        "web",
        "add a coupon field",
        write("cart.html", '<input name="coupon">'),
        say="The cart has a coupon field now.",
    ),
    answer(
        "api", "15 percent", write("coupons.py", 'COUPONS = {"WELCOME": 15}'), say="It is 15 percent now."
    ),
    answer(
        "api",
        "What is your plan",
        say="I will add a table of coupons with a test. Then web adds a field to the cart. Shall I begin?",
    ),
    answer("api", "free shipping", write("shipping.py", "FREE_FROM = 50"), say="Shipping is free from 50."),
    answer(
        "api",
        "Go ahead",
        write("coupons.py", 'COUPONS = {"WELCOME": 10}'),
        {"tool": "Bash", "input": {"command": "python3 -m unittest"}},
        say="Coupons work, and the test passes. @web please add a coupon field to the cart.",
    ),
]
PASSING_TEST = "import unittest\nclass Test(unittest.TestCase):\n    def test(self): pass\n"


def examples(page):
    """Each command of the page's console blocks: its machine, its text, and the lines shown under it."""
    found = []
    for block in MarkdownIt().parse((DOCS / page).read_text()):
        for line in block.content.splitlines() if block.info == "console" else []:
            if typed := re.fullmatch(r"(\w*)\$ otagh (.*)", line):
                found.append((typed[1], typed[2], []))
            else:
                found[-1][2].append(line)
    assert found
    return found


class Reader:
    """Types a page's commands. `stand_ins` replaces outside addresses by servers of the test's own."""

    def __init__(self, stack, stand_ins=()):
        self.stack, self.stand_ins, self.values = stack, dict(stand_ins), {}

    def follow(self, page, stdin=""):
        for _, command, shown in examples(page):
            self.type(command, shown, stdin)

    def type(self, command, shown, stdin="", **env):
        for written, stand_in in self.stand_ins.items():
            command = command.replace(written, stand_in)
        command = PLACEHOLDER.sub(lambda name: self.values[name[0]], command)
        done = self.stack.run(*shlex.split(command), input=stdin, **env)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        printed = [" ".join(line.split()) for line in (done.stdout + done.stderr).splitlines()]
        for line in shown:
            pattern = re.escape(" ".join(line.split())).replace("…", ".*")
            pattern = PLACEHOLDER.sub(r"(?P<\1>\\S+)", pattern)
            match = next(filter(None, (re.fullmatch(pattern, each) for each in printed)), None)
            assert match, f"{command} did not print {line!r}: {printed}"
            self.values |= match.groupdict()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("shop"))
    repository(stack.project("api"), {"test_shop.py": PASSING_TEST, ".gitignore": "__pycache__\n"})
    repository(stack.project("web"), {"index.html": "<h1>Shop</h1>\n"})
    with stack:
        stack.script(*SCRIPT)
        yield stack


def test_the_guide_ends_with_the_feature_merged_in_both_repositories(shop):
    Reader(shop).follow("guide.md")
    assert git(shop.project("api"), "show", "main:coupons.py") == 'COUPONS = {"WELCOME": 15}'
    assert "coupon" in git(shop.project("web"), "show", "main:cart.html")


def test_review_and_undo(shop):
    Reader(shop).follow("review.md")
    assert not (shop.project("api") / "shipping.py").exists()


def test_work_unattended(shop):
    Reader(shop).follow("unattended.md")
    assert [turn["state"] for turn in shop.settle()][-1] == "done"


def test_use_a_phone(shop):
    with PushService() as push, BotApi() as bot:
        stand_ins = {
            "ntfys://ntfy.sh/otagh-k3v9x2m7": push.address("phone"),
            "telegram setup": f"telegram setup --api-url {bot.url}",
        }
        Reader(shop, stand_ins).follow("phone.md", stdin=TOKEN)
        assert push.notices("phone")
        shop.call("DELETE", "telegram")


def test_add_a_colleague(shop):
    Reader(shop).follow("colleague.md")


def test_add_a_machine(shop):
    home, infra = shop.folder / "build", shop.project("infra")
    infra.mkdir()
    reader = Reader(shop, {"laptop.example.com": "127.0.0.1", "~/code/infra": str(infra)})
    for machine, command, shown in examples("machine.md"):
        if command == "runner":
            config = tomlkit.parse((home / "runner.toml").read_text())
            config["room_command"] = config["chat_command"] = shop.config["room_command"]
            (home / "runner.toml").write_text(tomlkit.dumps(config))
            shop.spawn("build", command, env=shop.env | {"OTAGH_HOME": str(home)})
            until(lambda: any(project["name"] == "infra" for project in shop.get("projects")))
        else:
            reader.type(command, shown, OTAGH_HOME=str(home if machine else shop.home))
