"""Out of descriptors, ports, memory or disk, weft says so, stays calm, and recovers."""

import contextlib
import json
import os
import signal
import time
from resource import RLIMIT_AS, RLIMIT_FSIZE, RLIMIT_NOFILE

import pytest

from support.certificates import secured
from support.crowd import Crowd
from support.http1 import request
from support.isolation import IS_MIMALLOC_3, cpu_seconds, limited, mapped_bytes, private_network
from support.lifecycle import config_file, editing, reload
from support.ports import free_port, has_ipv6
from support.waiting import eventually, settled
from support.weft import SANITIZED

HANG = request("GET /?fault=hang")
HEALTH = {"path": "/", "interval": "20ms", "timeout": "10s", "unhealthy": 1}
NO_DESCRIPTORS, NO_PORTS, NO_MEMORY = "out of descriptors", "Out of local ports", "allocate memory"

without_sanitizer = pytest.mark.skipif(SANITIZED, reason="a sanitizer aborts when memory is out")
without_mimalloc_3 = pytest.mark.skipif(IS_MIMALLOC_3, reason="3.0 crashes when memory is out")


def await_words(weft, *words):
    eventually(lambda: any(all(word in line for word in words) for line in weft.log.splitlines()),
               f"{words} in the log")


def assert_calm(weft):
    began, cpu, lines = time.monotonic(), cpu_seconds(weft), weft.log.count("\n")
    time.sleep(0.3)
    cpu, lines = cpu_seconds(weft) - cpu, weft.log.count("\n") - lines
    seconds = time.monotonic() - began
    assert cpu < seconds / 3 and lines <= 4 * (1 + int(seconds))


def assert_blameless(weft):
    metrics = weft.metrics()
    assert metrics.total("weft_upstream_server_up") == 2
    assert metrics.total("weft_upstream_ejections_total") == 0
    assert metrics.total("weft_upstream_attempts_total", result="failure") == 0
    assert metrics.total("weft_upstream_health_checks_total", result="error") == 0
    assert ", server " not in weft.log


def assert_refused(answer, cause):
    assert (answer.status, answer.proxy_error) == (500, "proxy_internal_error")
    assert cause in answer.body.decode()


def before_two_servers(launch):
    origin = launch.serve({"listeners": [{}, {}], "routes": [{"origin": True}]})
    return launch.proxy(*(f"127.0.0.1:{port}" for port in origin.ports),
                        upstream={"health": HEALTH, "ejection": {"failures": 1}})


@pytest.mark.parametrize("spare", [1, 8, 100])
def test_the_origin_serves_more_clients_than_it_has_descriptors_in_turn(launch, spare):
    origin = launch.command("origin")
    origin.ask()
    with limited(origin, RLIMIT_NOFILE, settled(origin.descriptor_count, quiet=0.05) + spare):
        clients = [origin.connect() for _ in range(spare + 5)]
        await_words(origin, "cannot accept", NO_DESCRIPTORS)
        for client in clients:
            with client:
                assert client.ask().status == 200


@pytest.mark.threads
def test_a_crowd_leaves_descriptors_for_upstreams_the_admin_port_reloads_and_logs(launch, tmp_path):
    origin = launch.command("origin")
    log = tmp_path / "access.log"
    weft = launch.serve({"access_log": log, "upstreams": {"app": origin.port},
                         "routes": [{"proxy": "app"}]})
    with limited(weft, RLIMIT_NOFILE, 128):
        early = weft.connect()
        weft.await_metric("weft_connections_open", 1)
        with Crowd(weft.port, 200):
            await_words(weft, "cannot accept", NO_DESCRIPTORS)
            assert_calm(weft)
            assert early.ask().status == 200
            assert weft.metrics().total("process_open_fds") > 100
            reload(weft, server_timing=True)
            log.unlink()
            weft.process.send_signal(signal.SIGUSR1)
            eventually(log.exists, "the log to be reopened")
        assert weft.ask().status == 200


def test_upstreams_are_not_blamed_for_a_lack_of_descriptors(launch):
    weft = before_two_servers(launch)
    with limited(weft, RLIMIT_NOFILE, 128):
        client = weft.connect()
        with Crowd(weft.port, 80) as crowd:
            weft.await_metric("weft_connections_open", 81)
            crowd.send(HANG)
            await_words(weft, "route all", NO_DESCRIPTORS)
            await_words(weft, "health checks", NO_DESCRIPTORS)
            assert_blameless(weft)
            assert_calm(weft)
        with limited(weft, RLIMIT_NOFILE, 8):
            assert_refused(client.ask(), NO_DESCRIPTORS)
        eventually(lambda: weft.ask().status == 200)
        assert_blameless(weft)


def fill_pool(weft, origin, size):
    """Leaves that many idle connections to the origin, and no client."""
    before = weft.metrics().total("weft_connections_open")
    with Crowd(weft.port, size, request("POST /", "Content-Length: 1")) as crowd:
        origin.await_metric("weft_requests_in_flight", size)
        crowd.send(b"a")
        weft.await_metric("weft_requests_total", size, code=200)
    weft.await_metric("weft_connections_open", before)


@pytest.mark.threads
def test_idle_upstream_connections_give_way_to_new_clients(launch):
    origin = launch.command("origin")
    weft = launch.proxy(f"127.0.0.1:{origin.port}", upstream={"pool": {"idle_timeout": "none"}})
    fill_pool(weft, origin, 100)
    with limited(weft, RLIMIT_NOFILE, 160), Crowd(weft.port, 110):
        weft.await_metric("weft_connections_open", 110)
        assert weft.ask().status == 200


@pytest.mark.threads
def test_idle_connections_to_one_upstream_give_way_to_another(launch):
    origin = launch.command("origin")
    weft = launch.serve({"upstreams": {"a": origin.port, "b": origin.port}, "routes": [
        {"match": {"path": "/b"}, "proxy": "b"}, {"proxy": "a"}]})
    client = weft.connect()
    weft.await_metric("weft_connections_open", 1)
    lowest_free = settled(weft.descriptor_count, quiet=0.05)
    fill_pool(weft, origin, 50)
    with Crowd(weft.port, 50):  # in the gaps that the clients have left
        weft.await_metric("weft_connections_open", 51)
        with limited(weft, RLIMIT_NOFILE, lowest_free + 98):
            assert client.ask(request("GET /b")).status == 200


@pytest.mark.parametrize("which, most, cause", [
    (RLIMIT_NOFILE, 8, NO_DESCRIPTORS),
    pytest.param(RLIMIT_AS, 0, NO_MEMORY, marks=without_sanitizer)])
def test_a_reload_that_lacks_the_means_changes_nothing(launch, which, most, cause):
    weft = launch.serve({"routes": [{"respond": 200}]})
    reload(weft)
    client = weft.connect()
    assert client.ask().status == 200
    with editing(weft) as config:
        config["routes"] = [{"respond": 201}] * 5000
    with limited(weft, which, most):
        weft.process.send_signal(signal.SIGHUP)
        await_words(weft, "cannot make a change", cause)
        assert client.ask().status == 200
    assert weft.ask_admin("POST /reload").status == 200
    assert client.ask().status == 201


def test_a_certificate_that_changes_in_a_shortage_is_taken_up_after_it(launch, authority):
    old, new = authority.issue("old.test"), authority.issue("new.test")
    weft = launch.serve({"listeners": [secured(old)], "routes": [{"respond": 200}]})
    await_words(weft, "is ready")
    with limited(weft, RLIMIT_NOFILE, 8):
        for name, path in old.config.items():
            os.replace(new.config[name], path)
        await_words(weft, "a file has changed", NO_DESCRIPTORS)
        assert_calm(weft)
    await_words(weft, "took up")


def test_a_name_in_the_hosts_file_is_not_missed_for_a_lack_of_descriptors(launch, tmp_path):
    origin = launch.command("origin")
    (hosts := tmp_path / "hosts").write_text("127.0.0.1 app.test\n")
    weft = launch.serve({
        "dns": {"servers": [], "hosts_file": hosts, "hosts_ttl": "20ms"},
        "upstreams": {"app": f"app.test:{origin.port}"}, "routes": [{"proxy": "app"}]})
    assert weft.ask().status == 200
    with limited(weft, RLIMIT_NOFILE, 8):
        await_words(weft, "cannot resolve", NO_DESCRIPTORS, "keeping its last addresses")
    assert weft.ask().status == 200


def test_upstreams_are_not_blamed_for_a_lack_of_ports(launch):
    # Connections that weft closes tie up no port here, so it recovers at once.
    few_ports = {"ipv4/ip_local_port_range": "40000 40019", "ipv4/tcp_max_tw_buckets": "0"}
    with private_network(few_ports):
        weft = before_two_servers(launch)
        with contextlib.ExitStack() as holders:
            for server in json.loads(config_file(weft).read_text())["upstreams"]["app"]["servers"]:
                hold_every_port(holders, int(server.split(":")[1]))
            await_words(weft, "health checks", NO_PORTS)
            for _ in range(5):
                assert_refused(weft.ask(), NO_PORTS)
            await_words(weft, "route all", NO_PORTS)
            assert_calm(weft)
        eventually(lambda: weft.ask().status == 200)
        assert_blameless(weft)


def hold_every_port(holders, port):
    """A health check may have one of them just now."""
    held = []

    def take_another():
        with contextlib.suppress(OSError):
            held.append(holders.enter_context(Crowd(port, 1)))
        return len(held) == 20
    eventually(take_another)


def test_a_server_in_a_family_that_the_machine_lacks_is_not_taken_for_a_lack_of_ports(launch):
    if not has_ipv6():
        pytest.skip("no IPv6 to turn off")
    with private_network({"ipv6/conf/lo/disable_ipv6": "1"}):
        assert launch.proxy("[::1]:9").ask().proxy_error == "destination_ip_unroutable"


@without_sanitizer
@without_mimalloc_3
def test_requests_wait_calmly_for_stacks(launch):
    origin = launch.command("origin")
    with Crowd(origin.port, 8000) as crowd:
        origin.await_metric("weft_connections_open", 8000)
        with limited(origin, RLIMIT_AS, mapped_bytes(origin)):
            crowd.send(request("GET /?delay=1s"))
            await_words(origin, "no memory")
            assert_calm(origin)
    assert origin.ask().status == 200


@without_sanitizer
@without_mimalloc_3
def test_upstreams_are_not_blamed_when_the_heap_is_full(launch):
    weft = before_two_servers(launch)
    with Crowd(weft.port, 1000, b"GET / HTTP/1.1\r\nX: ") as crowd:
        eventually(lambda: weft.metrics().total("weft_sched_fibers") > 1000)
        with limited(weft, RLIMIT_AS, mapped_bytes(weft)):
            for piece in b"a" * 60_000, b"\r\nHost: a\r\nContent-Length: 9\r\n\r\n":
                for member in crowd.members:
                    with contextlib.suppress(OSError):
                        member.sendall(piece)
            await_words(weft, "ran out of a resource", NO_MEMORY)
            settled(lambda: round(cpu_seconds(weft), 1), quiet=0.1)
            assert_calm(weft)
    eventually(lambda: weft.ask().status == 200)
    assert_blameless(weft)


def test_the_access_log_goes_on_once_there_is_room_again(launch, tmp_path):
    (log := tmp_path / "access.log").write_text("\n" * 10_000)
    weft = launch.serve({"access_log": log, "routes": [{"origin": True}]})
    with limited(weft, RLIMIT_FSIZE, 10_050):
        assert {weft.ask().status for _ in range(50)} == {200}
        weft.await_metric("weft_access_log_dropped_total", 50, reason="error")
        await_words(weft, "the access log loses lines", "File too large")
        assert_calm(weft)
    weft.ask(request("GET /after"))
    eventually(lambda: log.read_text().endswith("}\n"))
    assert json.loads(log.read_text().splitlines()[-1])["target"] == "/after"


def test_warnings_do_not_stop_a_worker_whose_standard_error_is_full(launch, tmp_path):
    port = free_port()
    os.mkfifo(pipe := tmp_path / f"weft-{port}.log")
    ends = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
    weft = launch.start("proxy", free_port(), "--listen", port, "--admin", "off", ports=[port])
    pipe.unlink()
    pipe.touch()
    eventually(lambda: b"is ready" in read_pipe(ends))
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(ends, bytes(4096))
    try:
        assert weft.ask().proxy_error == "connection_refused"
    finally:
        os.close(ends)


def read_pipe(fd):
    with contextlib.suppress(BlockingIOError):
        return os.read(fd, 4096)
    return b""
