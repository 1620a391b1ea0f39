"""Servers for weft to talk to, which do exactly what a test tells them."""

import contextlib
import functools
import socket
import ssl
import threading
from collections.abc import Callable

from support.http1 import Connection, Message, response
from support.waiting import PATIENCE

# Called with each request's head; the body is its to read. Closing the connection ends it.
Script = Callable[[Connection, Message], None]


def replies(data: bytes = response(), close: bool = False) -> Script:
    def script(connection: Connection, request: Message) -> None:
        connection.read_body(request)
        connection.send(data)
        if close:
            connection.close()
    return script


def echoes(connection: Connection, request: Message) -> None:
    connection.send(response(body=connection.read_body(request).body))


def stalls(connection: Connection, _: Message) -> None:
    connection.read_until_closed()


class Upstream:
    """With a script, it serves every connection on a thread. With none, the test plays the
    server itself, step by step, on the connections that it takes from `accept`."""

    def __init__(self, script: Script | None = None, tls: ssl.SSLContext | None = None,
                 host: str = "127.0.0.1", port: int = 0) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family, backlog=1024)
        self._tls = tls
        self._threads: list[threading.Thread] = []
        self._errors: list[Exception] = []
        self.port: int = self._listener.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.requests: list[Message] = []  # those given to the script
        self.connections: list[Connection] = []  # all that there have been
        if script:
            self._spawn(functools.partial(self._accept_all, script))

    def accept(self) -> Connection:
        self._listener.settimeout(PATIENCE)
        return self._adopt(self._listener.accept()[0])

    def close(self) -> None:
        """Ends every connection, then raises what a script raised, unless it was an I/O error."""
        for sock in (self._listener, *(connection.socket for connection in self.connections)):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join(PATIENCE)
        for connection in self.connections:
            connection.close()
        self._listener.close()
        if self._errors:
            raise self._errors[0]

    def _spawn(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except (OSError, EOFError):
                pass
            except Exception as error:
                self._errors.append(error)
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _adopt(self, sock: socket.socket) -> Connection:
        sock.settimeout(PATIENCE)
        if self._tls:
            sock = self._tls.wrap_socket(sock, server_side=True)
        connection = Connection(sock)
        self.connections.append(connection)
        return connection

    def _accept_all(self, script: Script) -> None:
        while True:
            self._serve(self._listener.accept()[0], script)

    def _serve(self, sock: socket.socket, script: Script) -> None:
        def converse() -> None:
            with self._adopt(sock) as connection:
                while connection.socket.fileno() >= 0:
                    self.requests.append(request := connection.read_head())
                    script(connection, request)
        self._spawn(converse)
