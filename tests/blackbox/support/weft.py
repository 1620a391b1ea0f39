"""The binary under test, as a child process."""

import contextlib
import json
import os
import re
import signal
import ssl
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support.http1 import Connection, Message, connect, request
from support.metrics import Metrics
from support.ports import free_port, is_listening
from support.waiting import PATIENCE, eventually

ROOT = Path(__file__).resolve().parents[3]
WEFT = os.path.abspath(os.environ.get("WEFT") or ROOT / "build/weft")
SANITIZED = bool(os.environ.get("WEFT_SANITIZE"))

_TROUBLE = re.compile(r"Sanitizer|runtime error:|is stuck in|wake-up was lost")

Config = dict[str, Any]


def assert_no_trouble(log: str) -> None:
    assert not _TROUBLE.search(log), log


def run_weft(*arguments: object, env: dict[str, str] | None = None, timeout: float = 2 * PATIENCE,
             **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself. `options` are those of subprocess.run."""
    result = subprocess.run([WEFT, *map(str, arguments)], env={**os.environ, **(env or {})},
                            capture_output=True, text=True, timeout=timeout, **options)
    assert_no_trouble(result.stderr)
    return result


def peak_memory_of(*arguments: object) -> int:
    """In bytes. A child starts with its parent's peak, so weft is the child of a small program."""
    done = subprocess.run(["time", "-f", "%M", WEFT, *map(str, arguments)], capture_output=True,
                          text=True, timeout=4 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return int(done.stderr.splitlines()[-1]) << 10


class Weft:
    """A running weft. `port` is that of its first listener."""

    def __init__(self, arguments: Sequence[object], ports: Sequence[int], admin_port: int,
                 log: Path, env: dict[str, str], **options: Any) -> None:
        self.ports, self.port, self.admin_port = ports, ports[0], admin_port
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = log
        self._clients: list[Connection] = []
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [WEFT, *map(str, arguments)], env={**os.environ, **env}, stdin=subprocess.DEVNULL,
                stdout=output, stderr=output, **options)

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def await_listening(self) -> None:
        def ready() -> bool:
            assert self.process.poll() is None, f"weft did not start:\n{self.log}"
            return all(map(is_listening, filter(None, (*self.ports, self.admin_port))))
        eventually(ready, "weft to listen")

    def connect(self, listener: int = 0, tls: ssl.SSLContext | None = None,
                **options: str) -> Connection:
        """The connection is closed at the end of the test, if not before."""
        self._clients.append(connect(self.ports[listener], tls=tls, **options))
        return self._clients[-1]

    def ask(self, data: bytes = request()) -> Message:
        """One request, on a connection of its own."""
        with connect(self.port) as client:
            return client.ask(data)

    def ask_admin(self, start: str) -> Message:
        with connect(self.admin_port) as client:
            return client.ask(request(start, host="localhost"))

    def metrics(self) -> Metrics:
        return Metrics(self.ask_admin("GET /metrics").body.decode())

    def await_metric(self, name: str, value: float, /, **labels: object) -> None:
        """A request is recorded after its last byte is sent, so a client can be ahead."""
        eventually(lambda: self.metrics().total(name, **labels) == value,
                   f"{name}{labels} to be {value}")

    def descriptor_count(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def descriptors_of(self, kind: str) -> int:
        """How many ends of a "pipe" or a "socket" it holds. weft opens other descriptors after it
        has begun to listen."""
        count = 0
        for path in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += os.readlink(path).startswith(f"{kind}:")
        return count

    def peak_memory(self) -> int:
        """The most bytes that it has had resident."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def stop(self) -> None:
        """Fails unless it exits with 0 on SIGTERM and has logged no sign of a bug."""
        for client in self._clients:
            client.close()
        self.process.send_signal(signal.SIGTERM)
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.wait()
            print(self.log, end="")
        assert self.process.returncode == 0, self.log
        assert_no_trouble(self.log)


class Launcher:
    """Starts weft on free ports. Further keywords go to `start`."""

    def __init__(self, directory: Path, cleanups: contextlib.ExitStack, workers: int,
                 env: dict[str, str]) -> None:
        self._directory, self._cleanups = directory, cleanups
        self._workers, self._env = workers, env

    def start(self, *arguments: object, ports: Sequence[int], admin_port: int = 0,
              env: dict[str, str] | None = None, **options: Any) -> Weft:
        """With exactly these arguments. `options` are those of subprocess.Popen."""
        weft = Weft(arguments, ports, admin_port, self._directory / f"weft-{ports[0]}.log",
                    {**self._env, **(env or {})}, **options)
        self._cleanups.callback(weft.stop)
        weft.await_listening()
        return weft

    def command(self, *arguments: object, host: str = "127.0.0.1", **options: Any) -> Weft:
        """`weft origin` or `weft proxy`, with --listen, --admin and --workers added."""
        port, admin_port = free_port(), free_port()
        workers = () if "--workers" in arguments else ("--workers", self._workers)
        return self.start(*arguments, "--listen", f"{host}:{port}", *workers,
                          "--admin", f"127.0.0.1:{admin_port}",
                          ports=[port], admin_port=admin_port, **options)

    def serve(self, config: Config, **options: Any) -> Weft:
        """Adds `workers`, `admin` and a listener. A listener's `address` is only its host."""
        listeners = config.get("listeners", [{}])
        ports, admin_port = [free_port() for _ in listeners], free_port()
        path = self._directory / f"weft-{ports[0]}.yaml"
        path.write_text(json.dumps({
            "workers": self._workers,
            "admin": {"address": f"127.0.0.1:{admin_port}"},
            **config,
            "listeners": [{**listener, "address": f"{listener.get('address', '127.0.0.1')}:{port}"}
                          for listener, port in zip(listeners, ports)],
        }, indent=2, default=str, ensure_ascii=False))
        return self.start("serve", path, ports=ports, admin_port=admin_port, **options)

    def proxy(self, *servers: str, listener: Config | None = None, route: Config | None = None,
              upstream: Config | None = None, **options: Any) -> Weft:
        """One listener, and the route `all` to the upstream `app`, each with these extra keys."""
        return self.serve({
            "listeners": [listener or {}],
            "upstreams": {"app": {"servers": servers, **(upstream or {})}},
            "routes": [{"name": "all", "proxy": "app", **(route or {})}],
        }, **options)
