"""php-fpm, and FastCGI as a test speaks it."""

import contextlib
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from support.http1 import Connection
from support.ports import free_port, is_listening
from support.tools import find_tool
from support.waiting import PATIENCE, eventually

BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT, STDERR = 1, 3, 4, 5, 6, 7

_MODULES = {"common": ["ctype", "iconv", "tokenizer"], "xml": ["xml"]}
_DOWNLOADS = Path(__file__).parents[3] / "build/downloads"


def unpacked(package: str) -> Path:
    folder = _DOWNLOADS / package
    assert folder.is_dir(), f"{package} is missing: scripts/test provides it"
    return folder


def _version() -> str:
    """That of the system's release, which scripts/test has unpacked."""
    found = [path.name[3:].removesuffix("-common") for path in _DOWNLOADS.glob("php*-common")]
    assert found, "PHP is missing: scripts/test provides it"
    return max(found)


@contextlib.contextmanager
def php_fpm(folder: Path, socket: Path | None = None) -> Iterator[str]:
    """Gives the address of a pool of two processes, which run as the test's own user."""
    port = free_port()
    (folder / "fpm.conf").write_text(
        f"[global]\nerror_log={folder}/fpm.log\n[www]\nlisten={socket or f'127.0.0.1:{port}'}\n"
        "pm=static\npm.max_children=2\nping.path=/ping\n")
    settings = [f"session.save_path={folder}", "log_errors=1", "display_errors=0"]
    for part, modules in _MODULES.items():
        package = unpacked(f"php{_version()}-{part}")
        settings += (f"extension={next(package.rglob(f'{name}.so'))}" for name in modules)
    program = find_tool(f"php-fpm{_version()}")
    with subprocess.Popen([program, "-F", "-R", "-n", "-y", folder / "fpm.conf",
                           *(f"-d{setting}" for setting in settings)]) as process:
        try:
            eventually(lambda: socket.exists() if socket else is_listening(port), "php-fpm")
            yield f"unix:{socket}" if socket else f"127.0.0.1:{port}"
        finally:
            process.terminate()
            process.wait(PATIENCE)


def record(kind: int, content: bytes = b"", padding: int = 0, request: int = 1) -> bytes:
    header = struct.pack(">BBHHBx", 1, kind, request, len(content), padding)
    return header + content + bytes(padding)


def end_request(status: int = 0) -> bytes:
    return record(END_REQUEST, struct.pack(">IB3x", 0, status))


def output(data: bytes) -> bytes:
    """A whole answer."""
    parts = (data[at:at + 65535] for at in range(0, len(data), 65535))
    return b"".join(record(STDOUT, part) for part in parts) + record(STDOUT) + end_request()


@dataclass
class Request:
    keeps_connection: bool
    variables: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


def _read_record(connection: Connection, expected: int) -> bytes:
    version, kind, _, size, padding = struct.unpack(">BBHHBx", connection.read_exactly(8))
    assert (version, kind) == (1, expected)
    return connection.read_exactly(size + padding)[:size]


def _read_stream(connection: Connection, kind: int) -> bytes:
    return b"".join(iter(lambda: _read_record(connection, kind), b""))


def _take_length(data: bytes) -> tuple[int, bytes]:
    if data[0] < 128:
        return data[0], data[1:]
    return int.from_bytes(data[:4], "big") & 0x7fffffff, data[4:]


def read_request(connection: Connection, with_body: bool = True) -> Request:
    request = Request(bool(_read_record(connection, BEGIN_REQUEST)[2]))
    data = _read_stream(connection, PARAMS)
    while data:
        name_size, data = _take_length(data)
        value_size, data = _take_length(data)
        name = data[:name_size].decode()
        assert name not in request.variables
        request.variables[name] = data[name_size:name_size + value_size].decode()
        data = data[name_size + value_size:]
    if with_body:
        request.body = _read_stream(connection, STDIN)
    return request
