"""Decoding compressed bodies, with the codings' own programs."""

import subprocess

from support.http1 import Message
from support.tools import find_tool

CODINGS = ("zstd", "br", "gzip")
# Browsers allow zstd a window of 8 MiB.
_COMMANDS = {"zstd": ("zstd", "--memory=8MB"), "br": ("brotli",), "gzip": ("gzip",)}


def _run(coding: str, data: bytes) -> subprocess.CompletedProcess[bytes]:
    program, *flags = _COMMANDS[coding]
    return subprocess.run([find_tool(program), "-dc", *flags], input=data, capture_output=True)


def is_complete(coding: str, data: bytes) -> bool:
    return _run(coding, data).returncode == 0


def decode(coding: str | None, data: bytes) -> bytes:
    if coding is None:
        return data
    result = _run(coding, data)
    assert result.returncode == 0, result.stderr
    return result.stdout


def decoded(message: Message) -> bytes:
    return decode(message.get("Content-Encoding"), message.body)
