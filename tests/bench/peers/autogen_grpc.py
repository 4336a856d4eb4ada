"""AutoGen's gRPC runtime: a host and two workers, whose agents answer each other.

Usage: CONVERSATIONS TURNS. Prints the time of every turn of each conversation.
"""

import asyncio
import itertools
import json
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

from autogen_core import (
    MessageContext,
    RoutedAgent,
    TopicId,
    TypeSubscription,
    message_handler,
    try_get_known_serializers_for_type,
)
from autogen_ext.runtimes.grpc import GrpcWorkerAgentRuntime, GrpcWorkerAgentRuntimeHost


@dataclass
class Said:
    text: str
    left: int


async def host(address):
    server = GrpcWorkerAgentRuntimeHost(address=address)
    server.start()
    await asyncio.sleep(0.2)
    print("ready", flush=True)
    await asyncio.Event().wait()


async def worker(address, me, other, conversations, turns):
    times = {str(number): [] for number in range(conversations)}
    ended = asyncio.Queue()

    class Terminal(RoutedAgent):
        @message_handler
        async def answer(self, message: Said, ctx: MessageContext) -> None:
            times[self.id.key].append(time.time())
            if message.left:
                await self.publish_message(
                    Said(f"@{other} over to you", message.left - 1), TopicId(other, self.id.key)
                )
            else:
                ended.put_nowait(None)

    runtime = GrpcWorkerAgentRuntime(host_address=address)
    runtime.add_message_serializer(try_get_known_serializers_for_type(Said))
    await runtime.start()
    await Terminal.register(runtime, me, lambda: Terminal(me))
    await runtime.add_subscription(TypeSubscription(me, me))
    print("ready", flush=True)
    if me == "a":
        for key in times:
            await runtime.publish_message(Said("begin", turns // 2 * 2 + 1), TopicId(other, key))
    for _ in times:
        await ended.get()
    print(json.dumps(list(times.values())), flush=True)


def main(conversations, turns):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    started = []
    try:
        for role in (["host"], ["b", "a"], ["a", "b"]):
            command = [sys.executable, __file__, conversations, turns, address, *role]
            started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            assert started[-1].stdout.readline() == "ready\n"
        # One worker's clock sees every other turn, so the other's are put halfway between.
        seen = json.loads(started[-1].stdout.readline())
        print(json.dumps([sorted(at + [(x + y) / 2 for x, y in itertools.pairwise(at)]) for at in seen]))
    finally:
        for process in started:
            process.kill()


match sys.argv[1:]:
    case [conversations, turns]:
        main(conversations, turns)
    case [_, _, address, "host"]:
        asyncio.run(host(address))
    case [conversations, turns, address, me, other]:
        asyncio.run(worker(address, me, other, int(conversations), int(turns)))
