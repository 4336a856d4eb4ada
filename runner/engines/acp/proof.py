"""Proves the consultative boundary of a version of an agent on which Otagh was not tested (fails-closed).

The protocol cannot list an agent's tools. So a second process of the agent takes one consultative turn
against a model on loopback, which sees the list. The outcome is kept on disk for that command and version.
"""

import asyncio
import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec.structs import replace

from actors.engine import Engine, Event, Exited, Finished, Launch, Ready
from runner.engines.acp.profile import ALLOWED, Profile, Unproven
from runner.engines.acp.trial_model import trial_model
from runner.engines.site import Site

log = logging.getLogger(__name__)

TRIAL_SECONDS = 120

StartAgent = Callable[[Launch, Site, Callable[[Event], None]], Engine]

# By the file of a proof, so that sessions which start together share one trial.
_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


async def prove(profile: Profile, version: str, start_agent: StartAgent) -> None:
    """Raises `Unproven` unless the agent offers its model the room's tools, and no others."""
    site = profile.site
    key = hashlib.sha256(json.dumps([profile.title, version, site.command]).encode()).hexdigest()
    file = (site.proofs or site.scratch) / f"{key[:32]}.json"
    refusal = f"{profile.title} {version[:40]} takes no consultative turn"
    advice = f"to go back, run `npm install -g {profile.package}@{profile.tested}`"
    try:
        async with _locks.setdefault(file, asyncio.Lock()):
            if not file.exists():
                log.info("proving the boundary of %s %s", profile.title, version[:40])
                _keep(file, await _tools_offered(profile, start_agent))
        offered = json.loads(file.read_bytes())
    except (Unproven, OSError, ValueError) as error:
        # Nothing was learnt about the version, so the next consultative turn tries again.
        raise Unproven(f"{refusal}, since its boundary could not be proven ({error}): {advice}") from error
    if extra := sorted(set(offered) - {f"{profile.room_tool_prefix}{name}" for name in ALLOWED}):
        raise Unproven(f"{refusal}, since it gives one more than it may have ({', '.join(extra)}): {advice}")


def _keep(file: Path, offered: set[str]) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(sorted(offered)))
    draft.replace(file)


async def _tools_offered(profile: Profile, start_agent: StartAgent) -> set[str]:
    """The trial lies in the one folder of the session in which the fence lets the agent write."""
    offered: set[str] = set()
    folder = Path(tempfile.mkdtemp(prefix="trial-", dir=profile.own_folder))
    try:
        with trial_model(offered) as url:
            (folder / "project").mkdir()
            env = profile.trial_env(folder, url) | dict.fromkeys(
                ("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"
            )
            site = replace(profile.site, folder=folder / "project", scratch=folder / "scratch", env=env)
            launch = replace(profile.launch, brief="This is a trial.", resume=False, model=None, effort=None)
            how_it_ended = await _take_one_turn(start_agent, launch, site)
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
    if not offered:  # it has the room's tools at least, so the list must have gone elsewhere
        raise Unproven(how_it_ended or "it sent the trial's model no list of tools")
    return offered


async def _take_one_turn(start_agent: StartAgent, launch: Launch, site: Site) -> str:
    """Returns why the agent exited, if it did so by itself. Its process is gone by then."""
    events: asyncio.Queue[Event] = asyncio.Queue()
    agent = start_agent(launch, site, events.put_nowait)
    event: Event | None = None
    try:
        async with asyncio.timeout(TRIAL_SECONDS):
            while not isinstance(event := await events.get(), Finished | Exited):
                if isinstance(event, Ready):
                    agent.send("trial", "Reply with one word.")
    except TimeoutError:
        raise Unproven(f"the trial did not end in {TRIAL_SECONDS} s") from None
    finally:
        agent.close()
        while not isinstance(event, Exited):
            event = await events.get()
    return event.reason
