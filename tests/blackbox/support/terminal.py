"""`weft load`, watched while it runs."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

from support.http1 import connect, request
from support.metrics import Metrics
from support.waiting import PATIENCE, eventually
from support.weft import WEFT, assert_no_trouble

CONTROL = re.compile(r"\x1b\[[?\d]*[a-zA-Z]")


class Run:
    """A run that lasts until it is interrupted, with standard error on a terminal or a pipe."""

    def __init__(self, arguments, columns=0, env=None):
        self.reader, writer = pty.openpty() if columns else os.pipe()
        if columns:
            self.resize(columns)
        self.shown, self.port = b"", None
        self.process = subprocess.Popen(
            [WEFT, "load", "--workers", "1", *map(str, arguments)], stdout=subprocess.DEVNULL,
            stderr=writer, env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "",
                                "WEFT_ADMIN_TOKEN": "", **(env or {})})
        os.close(writer)

    def close(self):
        self.process.kill()
        self.process.wait(PATIENCE)
        os.close(self.reader)

    def resize(self, columns):
        fcntl.ioctl(self.reader, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    @property
    def text(self):
        return self.shown.decode(errors="replace")

    def read(self):
        with contextlib.suppress(OSError):
            while select.select([self.reader], [], [], 0)[0]:
                if not (piece := os.read(self.reader, 65536)):
                    break
                self.shown += piece
        return self.text

    def see(self, pattern):
        return eventually(lambda: re.search(pattern, CONTROL.sub("", self.read())), pattern)

    def last_frame(self):
        frames = re.findall(r"\x1b\[\?7l(.*?)\x1b\[\?7h", self.read(), re.S)
        return CONTROL.sub("", frames[-1]).splitlines() if frames else []

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        eventually(lambda: self.read() is not None and self.process.poll() is not None, "the end")
        assert_no_trouble(self.read())
        assert self.process.returncode == 130, self.text

    def ask(self, start, *fields, body=None, host="localhost"):
        with connect(self.port) as client:
            return client.ask(request(start, *fields, body=body, host=host))

    def put(self, name, value):
        answer = self.ask(f"PUT /controls/{name}", body=str(value))
        assert answer.status == 200, answer.body
        return json.loads(answer.body)

    def ok(self):
        return Metrics(self.ask("GET /metrics").body.decode()).total("weft_load_ops_total",
                                                                     result="ok")
