"""Commands, exit statuses, and the surroundings that weft has to start in."""

import os
import re
import resource
import signal

import pytest

from support.http1 import request
from support.ports import free_port
from support.seccomp import deny_io_uring
from support.waiting import PATIENCE
from support.weft import WEFT, run_weft

COMMANDS = ["serve", "proxy", "files", "origin", "load", "check"]

VALID = """\
listeners:
  - address: 127.0.0.1:{port}
routes:
  - origin: true
"""


def run_origin(*arguments, port=None, **options):
    return run_weft("origin", "--listen", f"127.0.0.1:{port or free_port()}", "--admin", "off",
                    *arguments, **options)


def test_help_lists_every_command():
    result = run_weft("--help")
    assert result.returncode == 0 and all(command in result.stdout for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_of_a_command_has_examples(command):
    result = run_weft(command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert f"weft {command}" in result.stdout.partition("Examples")[2]


def test_version_is_printed():
    result = run_weft("--version")
    assert result.returncode == 0 and re.match(r"weft \d+\.\d+\.\d+", result.stdout)


@pytest.mark.parametrize("arguments, mention", [
    ("", "serve"),
    ("sevre", "serve"),
    ("origin --lisen :1", "--listen"),
    ("origin --workers", "--workers"),
    ("origin --workers many", "many"),
    ("origin --listen 127.0.0.1:99999", "99999"),
    ("origin --key only.key", "--cert"),
    ("proxy", "UPSTREAM"),
    ("proxy ftp://127.0.0.1:1", "ftp"),
    ("files", "DIR"),
    ("check", "FILE"),
    ("check absent.yaml", "absent.yaml"),
    ("serve absent.yaml", "absent.yaml"),
    ("load 8080", "127.0.0.1:8080"),
    ("import shop.har", "give curl|har FILE"),
])
def test_bad_usage_exits_2_and_names_the_cause(arguments, mention):
    result = run_weft(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "") and mention in result.stderr


@pytest.mark.parametrize("command, text, advice", [
    ("serve", "{target: 127.0.0.1:1, ops: {a: /}}", "weft load -f"),
    ("load --dry-run 1", "{target: 127.0.0.1:1, ops: {a: /}}", "put -f before it"),
    ("load -f", "{listeners: 127.0.0.1:1, routes: {origin: true}}", "weft serve"),
])
def test_a_file_for_another_command_gets_one_error(tmp_path, command, text, advice):
    (tmp_path / "a.yaml").write_text(text)
    result = run_weft(*command.split(), tmp_path / "a.yaml")
    assert result.returncode == 2 and advice in result.stderr and "key" not in result.stderr


def test_check_accepts_a_file_without_binding_its_port(tmp_path, upstream):
    (tmp_path / "weft.yaml").write_text(VALID.format(port=upstream().port))
    assert run_weft("check", tmp_path / "weft.yaml").returncode == 0


@pytest.mark.parametrize("command", ["check", "serve"])
def test_every_mistake_is_listed_with_its_place(tmp_path, command):
    (tmp_path / "weft.yaml").write_text(
        VALID.format(port=free_port()) + "    dedline: 1s\n  - proxy: absent\n")
    result = run_weft(command, "weft.yaml", cwd=tmp_path)
    assert result.returncode == 2
    assert re.search(r"^weft.yaml:5:5: .*dedline.*deadline", result.stderr, re.MULTILINE)
    assert re.search(r"^weft.yaml:6:\d+: .*absent", result.stderr, re.MULTILINE)


@pytest.mark.parametrize("command", ["check", "serve"])
def test_key_that_does_not_fit_its_certificate_is_a_mistake(tmp_path, authority, command):
    cert, key = authority.localhost.cert, authority.issue("other.test").key
    (tmp_path / "weft.yaml").write_text(VALID.format(port=free_port()).replace(
        "routes:", f"    tls: {{certificates: [{{cert: {cert}, key: {key}}}]}}\n"
        "admin: {address: off}\nroutes:"))
    result = run_weft(command, tmp_path / "weft.yaml")
    assert result.returncode == 2 and key.name in result.stderr


def test_port_that_another_weft_holds_is_reported(launch):
    port = launch.command("origin").port
    result = run_origin(port=port)
    assert result.returncode == 1 and str(port) in result.stderr and "in use" in result.stderr


def test_port_can_be_used_again_at_once(launch):
    first = launch.command("origin")
    client = first.connect()
    client.ask(request("GET /", "Connection: close"))
    client.read_until_closed()
    first.stop()
    second = launch.start("origin", "--listen", f"127.0.0.1:{first.port}", "--admin", "off",
                          ports=[first.port])
    assert second.ask().status == 200


@pytest.mark.parametrize("flags, variable, setting, expected", [
    (["--workers", 4], "3", 2, 4), ([], "3", 2, 3), ([], None, 2, 2), ([], None, "auto", 1),
])
def test_worker_count_comes_from_flag_variable_file_or_affinity(launch, tmp_path, flags, variable,
                                                                setting, expected):
    port, admin_port = free_port(), free_port()
    (tmp_path / "weft.yaml").write_text(VALID.format(port=port) + f"workers: {setting}\n")
    weft = launch.start("serve", tmp_path / "weft.yaml", "--admin", f"127.0.0.1:{admin_port}",
                        *flags, ports=[port], admin_port=admin_port,
                        env={"WEFT_WORKERS": variable} if variable else {},
                        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    assert len(weft.metrics().series("weft_sched_busy_seconds_total")) == expected


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_signal_stops_a_server_that_has_idle_connections(launch, number):
    origin = launch.command("origin")
    clients = [origin.connect() for _ in range(4)]
    assert [client.ask().status for client in clients[1:]] == [200] * 3
    origin.process.send_signal(number)
    assert [client.read_until_closed() for client in clients] == [b""] * 4
    assert origin.process.wait(PATIENCE) == 0


def test_it_needs_no_privileges(launch):
    def drop_privileges():
        locked = min(8 << 20, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2 ** 64)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (locked, locked))
        if os.getuid() == 0:
            os.setgid(65534)
            os.setuid(65534)

    # By descriptor, because that user may not be allowed into the directory.
    with open(WEFT, "rb") as binary:
        origin = launch.command("origin", "--workers", 4, preexec_fn=drop_privileges,
                                executable=f"/proc/self/fd/{binary.fileno()}",
                                pass_fds=[binary.fileno()])
    assert origin.ask().status == 200


def test_denied_io_uring_is_explained():
    result = run_origin("--io", "uring", preexec_fn=deny_io_uring)
    assert result.returncode == 1 and "io_uring" in result.stderr and "seccomp" in result.stderr
