"""Chromium, and people's pages in it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from coordinator.panel.assets import persian

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
DESK = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
NARROW = PHONE | {"viewport": {"width": 375, "height": 667}}

expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    """The one in OTAGH_BROWSER or on the PATH, else Playwright's own."""
    path = os.environ.get("OTAGH_BROWSER") or next(filter(None, map(shutil.which, NAMES)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *QUIET])
        yield browser
        browser.close()


class Visitors:
    """Opens pages, and collects what none may do: throw, break the policy, or ask another host."""

    def __init__(self, browser):
        self.browser = browser
        self.contexts = []
        self.faults = []

    def stranger(self, stack, **options):
        context = self.browser.new_context(**{**DESK, "locale": "en-GB", "timezone_id": "UTC", **options})
        self.contexts.append(context)
        context.on("weberror", lambda error: self.faults.append(error.error.stack))
        context.on("console", lambda said: "Policy" in said.text and self.faults.append(said.text))
        context.on("request", lambda asked: asked.url.startswith(stack.url) or self.faults.append(asked.url))
        return context.new_page()

    def __call__(self, stack, place="", person=None, **options):
        """A person's page, at `#/place`."""
        page = self.stranger(stack, **options)
        page.goto(f"{stack.sign_in_link(person)}#/{place}")
        page.locator("main .log, main .page, main .empty").first.wait_for()
        return page

    def close(self):
        for context in self.contexts:
            context.close()


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def labelled(scope, name):
    return scope.get_by_label(name, exact=True)


def message(page, text):
    """A message that the room has recorded."""
    return page.locator("article[data-seq]").filter(has_text=text)


def send(page, text):
    page.locator("#say").fill(text)
    page.locator("#say").press("Enter")


def go(page, place):
    page.evaluate("place => { location.hash = `#/${place}` }", place)


def dialog(page):
    return page.get_by_role("dialog").last


def finish(page, verb):
    """Press the uppermost dialog's button, and wait until all dialogs have closed."""
    button(dialog(page), verb).click()
    expect(page.locator("dialog")).to_have_count(0)


class Language:
    def __init__(self, locale):
        self.options = {**NARROW, "locale": locale}
        self.is_persian = locale == "fa-IR"

    def __call__(self, english):
        return persian("interface")[english] if self.is_persian else english

    def pick(self, english, in_persian):
        return in_persian if self.is_persian else english
