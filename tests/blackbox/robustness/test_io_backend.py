"""Choosing between io_uring and epoll."""

import json

import pytest

from support.http1 import request
from support.seccomp import IO_URING_ENTER, IO_URING_REGISTER, IO_URING_SETUP, deny_io_uring
from support.weft import run_weft

UNSET = {"WEFT_IO": ""}


@pytest.mark.threads
@pytest.mark.parametrize("call", [IO_URING_SETUP, IO_URING_ENTER, IO_URING_REGISTER])
def test_proxy_falls_back_to_epoll_with_one_warning(launch, call):
    weft = launch.proxy(launch.command("origin").url, env=UNSET,
                        preexec_fn=lambda: deny_io_uring(call))
    body = bytes(range(256)) * 400
    assert weft.ask(request("POST /echo", body=body)).body == body
    assert weft.metrics().total("weft_build_info", io="epoll") == 1
    [warning] = [line for line in weft.log.splitlines() if "io_uring" in line]
    assert "seccomp" in warning and "epoll" in warning


def test_asking_for_epoll_gives_no_warning(launch):
    origin = launch.command("origin", "--io", "epoll", preexec_fn=deny_io_uring)
    assert origin.ask().status == 200
    assert "io_uring" not in origin.log


@pytest.mark.parametrize("variable, flags, chosen", [
    ("", [], "uring"),
    ("epoll", [], "epoll"),
    ("epoll", ["--io", "auto"], "uring"),
    ("uring", ["--io", "epoll"], "epoll"),
])
def test_flag_wins_over_the_variable_for_servers_and_load(launch, variable, flags, chosen):
    env = {"WEFT_IO": variable}
    origin = launch.command("origin", *flags, env=env)
    done = run_weft("load", "-n20", "-c2", "--json", "-", *flags, origin.url, env=env)
    assert done.returncode == 0 and json.loads(done.stdout)["machine"]["io"] == chosen
    assert origin.metrics().total("weft_build_info", io=chosen) == 1


def test_load_falls_back_to_epoll(launch):
    done = run_weft("load", "-n20", "-c2", "--json", "-", launch.command("origin").url, env=UNSET,
                    preexec_fn=deny_io_uring)
    assert done.returncode == 0 and json.loads(done.stdout)["machine"]["io"] == "epoll"
    assert done.stderr.count("io_uring is not available") == 1


def test_unknown_back_end_in_the_variable_is_refused():
    done = run_weft("origin", env={"WEFT_IO": "kqueue"})
    assert done.returncode == 2 and "WEFT_IO" in done.stderr and "epoll" in done.stderr
