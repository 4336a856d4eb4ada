"""What checkpoints cost a turn and a Stop, and how fast a long diff opens."""

import time
from contextlib import suppress

import psutil

from tests.bench.harness import Product, show, show_times
from tests.bench.panel import PAINTED, SWITCH
from tests.panel.browser import DESK, chromium, go
from tests.support.git import repository, write
from tests.support.stack import until

ROUNDS = 20
SIZES = {"small": 10, "medium": 1000, "large": 50_000}


def source_files(count):
    """Twenty files of about 1 KB to a folder."""
    return {f"src/{n // 1000}/{n // 20 % 50}/file{n}.py": f"value_{n} = {n}\n" * 60 for n in range(count)}


def wait_until_quiet(product):
    runner = product.process("runner")

    def is_quiet():
        with suppress(psutil.NoSuchProcess):
            return all(child.name() != "git" for child in runner.children())

    for _ in range(4):
        until(is_quiet, 120)
        time.sleep(0.02)


def start_delays(product, name):
    def turn(edit):
        if edit:
            write(product.project(name), {"src/0/0/file0.py": f"edited = {time.time()}\n"})
        seconds = product.to_stdin(f"@{name} hello")
        wait_until_quiet(product)
        return seconds

    for _ in range(3):
        turn(edit=False)
    for label, edit in (("nothing changed", False), ("a file edited", True)):
        show_times(f"{SIZES[name]:,} files, {label}", [turn(edit) for _ in range(ROUNDS)])


def stop_times(product, name):
    """The turn has changed a file, so that its diff is being made while the Stop is confirmed."""
    reached, samples = product.gate("reached"), []
    command = f"date +%N > stopped.txt; touch {reached}"
    product.script(
        {"steps": [{"tool": "Bash", "input": {"command": command}}, {"wait": str(product.gate("never"))}]}
    )
    for _ in range(ROUNDS // 2):
        reached.unlink(missing_ok=True)
        product.say(f"@{name} work")
        until(reached.exists)
        time.sleep(0.1)
        began = time.time()
        product.request("POST", "rooms/main/stop", {"member": name})
        time.sleep(0.1)
        samples.append(product.settle()[-1]["ended"] - began)
        wait_until_quiet(product)
    show_times(f"Stop, {SIZES[name]:,} files", samples)


def checkpoints(folder):
    """from a posted message to a warm engine, and from Stop to the turn's end, by the project's size"""
    product = Product(folder, list(SIZES), witness=True)
    for name, count in SIZES.items():
        repository(product.project(name), source_files(count))
    began = time.monotonic()
    with product:
        heads = "state/runner/checkpoints/*/HEAD"
        until(
            lambda: sum("ref:" not in head.read_text() for head in product.home.glob(heads)) == len(SIZES),
            120,
        )
        show("from starting Otagh until the first checkpoints exist", f"{time.monotonic() - began:.1f} s")
        for name in SIZES:
            start_delays(product, name)
        for name in ("small", "large"):
            stop_times(product, name)


def diff(folder):
    """from following the link to a diff of 5,000 lines until its first frame, in Chromium"""
    line = "    total_$n = sum(line.price * line.count for line in order.lines)  # line &"
    with Product(folder) as product, chromium() as browser:
        page = browser.new_page(**DESK, locale="en-GB")
        page.add_init_script(PAINTED)
        page.goto(f"{product.sign_in_link()}#/projects")
        for files in (1, 50):
            one_file = f'seq {5000 // files} | sed "s/.*/{line}/" > of{files}_$n.py'
            command = f"for n in $(seq {files}); do {one_file}; done"
            product.script({"steps": [{"tool": "Bash", "input": {"command": command}}]})
            turn, samples = product.ask("@a write"), []
            assert turn["changes"]["added"] == 5000
            for _ in range(ROUNDS // 2):
                go(page, "projects")
                time.sleep(0.7)
                samples.append(page.evaluate(SWITCH, [f"diff/{turn['id']}", ".diff-line"]) / 1000)
            show_times(f"in {files} files" if files > 1 else "in one file", samples)
