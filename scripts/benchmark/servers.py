"""The servers under measurement, each on loopback and set up for the same job."""

import contextlib
import functools
import itertools
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
WEFT = BUILD / "weft"
PAGE = "/static/page.html"
PEERS = ("nginx", "haproxy", "h2o")
MEASURED_CPU, OTHER_CPU = (str(cpu) for cpu in sorted(os.sched_getaffinity(0))[:2])
BOTH_CPUS = f"{MEASURED_CPU},{OTHER_CPU}"

_folder = tempfile.TemporaryDirectory(prefix="weft-bench-")
FOLDER = Path(_folder.name)
_ports = itertools.count(24000)


def on(cpus: str, *command: object) -> list[str]:
    return ["taskset", "-c", cpus, *map(str, command)]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            break
    return port


@functools.cache
def identity() -> Path:
    """A P-256 key and its certificate, in one file."""
    path = FOLDER / "identity.pem"
    path.write_bytes(subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout - "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost".split(),
        check=True, capture_output=True).stdout)
    return path


@dataclass
class Server:
    pid: int
    port: int
    tls_port: int = 0
    admin_port: int = 0

    def url(self, tls: bool = False) -> str:
        return f"https://127.0.0.1:{self.tls_port}" if tls else f"http://127.0.0.1:{self.port}"

    def cpu_us(self) -> float:
        """In user space and the kernel, over its threads."""
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1000

    def memory(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) << 10

    def resident_bytes(self) -> int:
        return self.memory("VmRSS")

    def peak_bytes(self) -> int:
        return self.memory("VmHWM")


@contextlib.contextmanager
def running(command: Sequence[str], *ports: int, stealing: str = "on") -> Iterator[Server]:
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(
            command, stdout=log, stderr=log,
            env={**os.environ, "WEFT_STEALING": stealing}) as process:
        try:
            give_up = time.monotonic() + 10
            while not is_listening(ports[0]):
                if process.poll() is not None or time.monotonic() > give_up:
                    log.seek(0)
                    raise RuntimeError(f"{' '.join(command)} did not start:\n{log.read()}")
                time.sleep(0.01)
            time.sleep(0.1)
            yield Server(process.pid, *ports)
        finally:
            process.kill()


def bare(cpu: str, *arguments: object) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    return running(on(cpu, BUILD / "bench_relay", port, *arguments), port)


def weft(routes: Sequence[object], upstream: int = 0, cpus: str = MEASURED_CPU,
         stealing: str = "on", http3: bool = False,
         **settings: object) -> contextlib.AbstractContextManager[Server]:
    """It has one worker for each of `cpus`, and all but `settings` at their defaults."""
    port, tls_port, admin_port = free_port(), free_port(), free_port()
    path = FOLDER / f"{port}.yaml"
    path.write_text(json.dumps({
        "admin": f"127.0.0.1:{admin_port}",
        "listeners": [f"127.0.0.1:{port}", {"address": f"127.0.0.1:{tls_port}", "http3": http3,
                                            "tls": {"certificates": [{"cert": str(identity())}]}}],
        "upstreams": {"app": {"servers": [f"127.0.0.1:{upstream}"]}} if upstream else {},
        "routes": routes, **settings}))
    # Where it shares CPUs with the clients it gives way, or their delays would count as its own.
    meekly = ("chrt", "--idle", 0) if cpus == BOTH_CPUS else ()
    return running(on(cpus, *meekly, WEFT, "serve", path), port, tls_port, admin_port,
                   stealing=stealing)


def peer(name: str, upstream: int, cpu: str = MEASURED_CPU, extra: str = "",
         edits: dict[str, str] | None = None,
         program: Sequence[object] = ()) -> contextlib.AbstractContextManager[Server]:
    """`extra` holds directives for the place that the peer's configuration keeps for them, and
    `edits` replaces other parts of it. `program` is for a peer that is not on the PATH."""
    port, tls_port = free_port(), free_port()
    text = (Path(__file__).parent / f"{name}.conf").read_text().replace("@EXTRA@", extra)
    for old, new in (edits or {}).items():
        text = text.replace(old, new)
    for key, value in {"TLS_PORT": tls_port, "PORT": port, "UPSTREAM": upstream,
                       "IDENTITY": identity(), "FOLDER": FOLDER}.items():
        text = text.replace(f"@{key}@", str(value))
    path = FOLDER / f"{port}.conf"
    path.write_text(text)
    flags = {"nginx": ("-e", "stderr", "-c"), "haproxy": ("-db", "-f"), "h2o": ("-c",)}[name]
    return running(on(cpu, *(program or [name]), *flags, path), port, tls_port)


def proxy(name: str, upstream: int) -> contextlib.AbstractContextManager[Server]:
    return weft([{"proxy": "app"}], upstream) if name == "weft" else peer(name, upstream)


def prose(size: int, start: int = 0) -> bytes:
    licences = sorted(Path("/usr/share/common-licenses").glob("*-*"))
    text = b"".join(licence.read_bytes() for licence in licences)
    return (text * ((start + size) // len(text) + 1))[start:start + size]


def site(size: int) -> Path:
    """A folder in which PAGE is that much English prose."""
    root = FOLDER / f"site-{size}"
    (root / "static").mkdir(parents=True, exist_ok=True)
    (root / PAGE.lstrip("/")).write_bytes(prose(size))
    return root


def file_server(name: str, root: Path,
                cpu: str = MEASURED_CPU) -> contextlib.AbstractContextManager[Server]:
    """Serves PAGE from `root`, and has no upstream that could answer in its place."""
    if name == "weft":
        return weft([{"files": str(root)}], cpus=cpu)
    return peer(name, free_port(), cpu, {
        "nginx": f"location /static/ {{ root {root}; sendfile on; tcp_nopush on; "
                 "open_file_cache max=100; }",
        "h2o": f"/static: {{file.dir: {root}/static}}"}[name])


def compressing_proxy(name: str, upstream: int) -> contextlib.AbstractContextManager[Server]:
    if name == "weft":
        return weft([{"proxy": "app", "compress": True}], upstream)
    return peer(name, upstream, extra=(
        "gzip on; gzip_comp_level 4; location /static/ { proxy_pass http://app; "
        'proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffer_size 64k; '
        "proxy_buffers 4 64k; }"))


@contextlib.contextmanager
def proxies(body_size: int = 13) -> Iterator[tuple[dict[str, Server], Server]]:
    """Gives weft and its peers by name, and the upstream that is behind them all."""
    with bare(OTHER_CPU, "answer", body_size) as upstream, contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(proxy(name, upstream.port))
               for name in ("weft", *PEERS)}, upstream
