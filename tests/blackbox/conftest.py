"""Fixtures. The binary is $WEFT (build/weft); $WEFT_SANITIZE is set if it has a sanitizer."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("support")

from support.certificates import Authority  # noqa: E402
from support.ports import release_ports  # noqa: E402
from support.upstream import Script, Upstream  # noqa: E402
from support.weft import Launcher, Weft  # noqa: E402


def pytest_configure(config: pytest.Config) -> None:
    # The bounds on memory are for 4 KiB pages, and newer versions of mimalloc ask for huge ones.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    config.addinivalue_line(
        "markers", "threads: runs on two workers, with every strand moved at every turn")


@pytest.fixture
def launch(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Launcher]:
    """Starts weft, on one worker unless the test is marked `threads`, and checks how it ends."""
    with contextlib.ExitStack() as cleanups:
        cleanups.callback(release_ports)
        if request.node.get_closest_marker("threads"):
            yield Launcher(tmp_path, cleanups, workers=2, env={"WEFT_STEALING": "forced"})
        else:
            yield Launcher(tmp_path, cleanups, workers=1, env={})


@pytest.fixture
def upstream() -> Iterator[Callable[..., Upstream]]:
    """Makes an Upstream, from the same arguments, that lasts until the end of the test."""
    with contextlib.ExitStack() as cleanups:
        def start(*arguments: Any, **options: Any) -> Upstream:
            return cleanups.enter_context(contextlib.closing(Upstream(*arguments, **options)))
        yield start


@pytest.fixture
def proxied(upstream: Callable[..., Upstream],
            launch: Launcher) -> Callable[..., tuple[Weft, Upstream]]:
    """Makes an Upstream with this script, and a proxy before it with these options."""
    def start(script: Script | None = None, **options: Any) -> tuple[Weft, Upstream]:
        server = upstream(script)
        return launch.proxy(server.address, **options), server
    return start


@pytest.fixture(scope="session")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("certificates"))
