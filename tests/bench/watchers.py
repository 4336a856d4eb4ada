"""Open panels without a browser, in a process of their own so that they do not slow what is timed.

It reads a JSON list of [port, path, cookie] from its first line. Then it answers each further line with the
number of drafts that it has been sent.
"""

import json
import selectors
import socket
import sys

selector, drafts = selectors.DefaultSelector(), 0
for port, path, cookie in json.loads(sys.stdin.readline()):
    stream = socket.create_connection(("127.0.0.1", port))
    stream.sendall(f"GET {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\ncookie: {cookie}\r\n\r\n".encode())
    assert b" 200 " in stream.recv(100)
    selector.register(stream, selectors.EVENT_READ)
selector.register(sys.stdin, selectors.EVENT_READ)
print("ready", flush=True)
while True:
    for key, _ in selector.select():
        if key.fileobj is not sys.stdin:
            drafts += key.fileobj.recv(1 << 16).count(b"event: draft")
        elif sys.stdin.readline():
            print(drafts, flush=True)
        else:
            sys.exit()
