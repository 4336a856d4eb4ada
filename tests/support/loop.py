"""An event loop on a thread, for tests that block while a part of the product runs on it."""

import asyncio
import inspect
import threading

import uvloop


class LoopThread:
    def __init__(self):
        self.loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def do(self, job, *arguments):
        """Run a function on the loop, and return its result, which is awaited if it can be."""

        async def run():
            result = job(*arguments)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(run(), self.loop).result(60)

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
