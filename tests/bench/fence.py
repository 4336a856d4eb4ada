"""What the fence adds to a cold turn."""

import itertools
import subprocess

from tests.bench.harness import Product, interleaved, p50, show
from tests.fence.machines import only_bwrap_may_use_namespaces
from tests.support.stack import OTAGH, until

ROUNDS = 30


class ProductWithOnlyBwrap(Product):
    def spawn(self, role):
        command = [*only_bwrap_may_use_namespaces(), *OTAGH, role]
        self.processes[role] = subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL)
        return self.processes[role]


def fence(folder):
    """a cold turn of the scripted engine with and without the fence; each project has a secrets file"""
    ways = {"system calls": Product, "bwrap": ProductWithOnlyBwrap}
    for way, projects in itertools.product(ways, ("abc", "abcdefghij")):
        product = ways[way](folder / way / projects, projects, witness=True)
        for name, project in product.config["projects"].items():
            (product.folder / f"{name}.env").write_text("KEY=a-secret-value\n")
            project.update(secrets_file=str(product.folder / f"{name}.env"), fence=name != "b")
        with product:
            fenced, unfenced = cold_turns(product)
        show(
            f"by {way}, with {len(projects)} projects",
            f"adds {fenced - unfenced:.1f} ms: {fenced:.1f} ms against {unfenced:.1f} ms",
        )


def cold_turns(product):
    """The median milliseconds until the engine has its prompt, for the fenced `a` and the unfenced `b`."""

    def cold_turn(handle):
        seconds = product.to_stdin(f"@{handle} hello")
        product.call("POST", "rooms/main/stop")  # which closes the session's process
        until(lambda: not product.process("runner").children())
        return 1000 * seconds

    samples = interleaved(ROUNDS, a=lambda: cold_turn("a"), b=lambda: cold_turn("b"))
    return p50(samples["a"]), p50(samples["b"])
