"""The least that a turn could cost: a CURVE round trip, a pipe to a subprocess, and one synced commit."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import msgpack
import zmq

ECHO = "import sys\nfor line in sys.stdin.buffer: sys.stdout.buffer.write(line); sys.stdout.buffer.flush()"


def turns(folder, count):
    """The seconds from each commit to the next."""
    public, secret = zmq.curve_keypair()
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as hub,
        closing(sqlite3.connect(folder / "floor.db")) as db,
    ):
        hub.curve_server, hub.curve_secretkey = True, secret
        port = hub.bind_to_random_port("tcp://127.0.0.1")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS m (text)"
        )
        with subprocess.Popen([sys.executable, __file__, str(port), public.decode()]):
            route, _ = hub.recv_multipart()
            samples = []
            for _ in range(count + 20):
                began = time.perf_counter()
                hub.send_multipart([route, msgpack.packb({"text": "@b over to you"})])
                reply = msgpack.unpackb(hub.recv_multipart()[1])
                with db:
                    db.execute("INSERT INTO m VALUES (?)", (reply["text"],))
                samples.append(time.perf_counter() - began)
            hub.send_multipart([route, b""])
    return samples[20:]


def relay(port, key):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        zmq.Context() as context,
        context.socket(zmq.DEALER) as link,
        subprocess.Popen([sys.executable, "-c", ECHO], **pipes) as echo,
    ):
        link.curve_serverkey = key.encode()
        link.curve_publickey, link.curve_secretkey = zmq.curve_keypair()
        link.connect(f"tcp://127.0.0.1:{port}")
        link.send(b"hello")
        while frame := link.recv():
            echo.stdin.write(msgpack.unpackb(frame)["text"].encode() + b"\n")
            echo.stdin.flush()
            link.send(msgpack.packb({"text": echo.stdout.readline().decode()}))


if __name__ == "__main__":
    relay(*sys.argv[1:])
