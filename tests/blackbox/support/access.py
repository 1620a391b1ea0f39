"""Credentials, and the files that they are checked against."""

import base64
from pathlib import Path

from support.tools import run_tool


def password_line(user: str, password: str, flags: str = "-B") -> str:
    return run_tool("htpasswd", "-ni", *flags.split(), user, stdin=password).strip() + "\n"


def basic(user: str, password: str) -> str:
    return "Authorization: Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def replace(path: Path, text: str) -> Path:
    """Writes the file in one step."""
    path.with_suffix(".new").write_text(text)
    return path.with_suffix(".new").replace(path)
