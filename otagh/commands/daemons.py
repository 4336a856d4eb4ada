"""Each half alone."""

import logging
import os
import signal
import sys
import threading

import click

from protocol.home import Home

child_option = click.option("--child", is_flag=True, hidden=True)


def _prepare(child: bool) -> Home:
    logging.basicConfig(
        level=logging.WARNING if child else logging.INFO,
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
    )
    if child:
        threading.Thread(target=_end_with_parent, name="parent", daemon=True).start()
    return Home.find()


def _end_with_parent() -> None:
    """`otagh up` holds the other end of standard input, so even its SIGKILL is noticed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


@click.command()
@child_option
def coordinator(child: bool) -> None:
    """Run the coordinator alone."""
    from coordinator.service import run

    run(_prepare(child))


@click.command()
@child_option
def runner(child: bool) -> None:
    """Run this machine's runner alone."""
    from runner.service import run

    run(_prepare(child))


@click.command()
def mcp() -> None:
    """Serve the room's tools to an engine. A runner starts this; a person has no use for it."""
    from runner.bridge import main

    main()
