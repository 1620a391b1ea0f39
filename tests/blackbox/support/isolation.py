"""Resources that a test can use up without harm to the machine, and what a process has used."""

import contextlib
import ctypes
import ctypes.util
import fcntl
import os
import resource
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.weft import Weft

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1

# mimalloc 2 maps 32 MiB at a time, so the heap has room left when stacks have taken all the rest.
IS_MIMALLOC_3 = ctypes.util.find_library("mimalloc") == "libmimalloc.so.3"


@contextlib.contextmanager
def private_network(settings: dict[str, str]) -> Iterator[None]:
    """Sockets and processes that are made inside have a loopback of their own, with these values
    under /proc/sys/net. Skips the test where that takes a privilege that it does not have."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home:
        if libc.unshare(_CLONE_NEWNET) < 0:
            pytest.skip(f"no network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            for name, value in settings.items():
                Path("/proc/sys/net", name).write_text(value)
            yield
        finally:
            assert libc.setns(home.fileno(), _CLONE_NEWNET) == 0


@contextlib.contextmanager
def limited(weft: Weft, which: int, most: int) -> Iterator[None]:
    """Lowers one of its soft limits for a while."""
    before = resource.prlimit(weft.process.pid, which)
    resource.prlimit(weft.process.pid, which, (most, before[1]))
    try:
        yield
    finally:
        resource.prlimit(weft.process.pid, which, before)


def cpu_seconds(weft: Weft) -> float:
    fields = Path(f"/proc/{weft.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def mapped_bytes(weft: Weft) -> int:
    pages = Path(f"/proc/{weft.process.pid}/statm").read_text().split()[0]
    return int(pages) * resource.getpagesize()
