"""The one event loop of a daemon."""

import asyncio
import gc
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor

import uvloop

MAX_WORKERS = 32  # threads for slow work; one is made only when all the others are busy


def run_daemon(serve: Coroutine[None, None, None]) -> None:
    async def main() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_WORKERS, "worker"))
        await serve

    # Imported objects are never freed. Freezing them keeps the garbage collector from scanning them, which
    # would stall the loop.
    gc.freeze()
    uvloop.run(main())
