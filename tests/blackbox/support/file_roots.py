"""Folders of files for weft to serve."""

import itertools
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.weft import Launcher, Weft

_numbers = itertools.count()


def noise(size: int) -> bytes:
    """Bytes in which a misplaced piece shows."""
    return random.Random(size).randbytes(size)


def fill(root: Path, files: dict[str, bytes]) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


@pytest.fixture(name="serve_files")
def serve_files_fixture(launch: Launcher, tmp_path: Path) -> Callable[..., tuple[Weft, Path]]:
    """Makes a root with these files, and serves it with more keys for `files` and for the route."""
    def start(files: dict[str, bytes], keys: dict[str, Any] | None = None,
              route: dict[str, Any] | None = None, listener: dict[str, Any] | None = None,
              **options: Any) -> tuple[Weft, Path]:
        root = fill(tmp_path / f"root-{next(_numbers)}", files)
        routes = [{"name": "site", "files": {"root": root, **(keys or {})}, **(route or {})}]
        return launch.serve({"listeners": [listener or {}], "routes": routes}, **options), root
    return start
