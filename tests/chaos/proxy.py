"""A loopback TCP proxy that can cut its connections, go silent, or answer as a web server."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self.refusing = False  # new connections are closed at once
        self.answering_http = False  # new connections get the error page of a web server
        self.http_answers = 0
        self.flowing = threading.Event()  # while it is clear, bytes wait here, and a cut loses them
        self.flowing.set()
        self._target = ("127.0.0.1", port)
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for end in self._sockets.copy():
            _hang_up(end)

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()
        self.flowing.set()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _answer_http(self, near):
        with near, contextlib.suppress(OSError):
            near.sendall(
                b"HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n" + b"Bad request. " * 9
            )
            near.settimeout(1)
            while near.recv(
                65536
            ):  # closing with unread bytes would reset the connection, and lose the answer
                pass
        self.http_answers += 1

    def _serve(self, near):
        if self.answering_http:
            self._answer_http(near)
            return
        with near, contextlib.suppress(OSError), socket.create_connection(self._target) as far:
            self._sockets |= {near, far}
            if not self.refusing:
                back = threading.Thread(target=self._pump, args=[far, near], daemon=True)
                back.start()
                self._pump(near, far)
                back.join()
            self._sockets -= {near, far}

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self.flowing.wait()
                sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
