"""How a file's bytes reach the client, and what that holds on to."""

import concurrent.futures
import os
import resource
import socket

import pytest

from support import http2
from support.certificates import secured
from support.file_roots import fill, noise, serve_files_fixture  # noqa: F401
from support.http1 import request
from support.lifecycle import reload
from support.waiting import eventually, settled

HUGE = noise(24 << 20)  # more than the sockets' buffers take


@pytest.fixture(params=["sendfile", "epoll", "tls"])
def downloading(request, serve_files, authority):
    """Starts weft with the file `huge`, and gives a way to connect."""
    def start(route=None, **listener):
        is_secure = request.param == "tls"
        weft, root = serve_files(
            {"huge": HUGE}, route=route,
            listener={**listener, **(secured(authority.localhost) if is_secure else {})},
            env={"WEFT_IO": "epoll"} if request.param == "epoll" else {})
        tls = authority.client_context() if is_secure else None
        return weft, root, lambda: weft.connect(tls=tls)
    return start


def begin(client):
    client.send(request("GET /huge"))
    return client.read_head()


def open_files(weft, root):
    folder = f"/proc/{weft.process.pid}/fd"
    return sum(os.path.realpath(f"{folder}/{fd}").startswith(f"{root}/")
               for fd in os.listdir(folder))


@pytest.mark.threads
def test_pipelined_files_of_every_size_arrive_whole_from_a_cold_disk(downloading):
    weft, root, connect = downloading()
    sizes = [0, 1, 65_536, 65_537, 131_073, 2 << 20, (2 << 20) + 1, len(HUGE), 5]
    fill(root, {str(size): HUGE[:size] for size in sizes})
    for size in sizes:
        with open(root / str(size)) as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    client = connect()
    client.send(b"".join(request(f"GET /{size}") for size in sizes))
    for size in sizes:
        assert client.read().body == HUGE[:size], size
    for first in (1, (2 << 20) - 1, 5_000_001):
        part = client.ask(request("GET /huge", f"Range: bytes={first}-{first + 2_999_999}"))
        assert part.body == HUGE[first:first + 3_000_000]


@pytest.mark.threads
def test_streams_of_http2_share_a_connection(serve_files):
    sizes = [0, 30_000, 70_000, 1_000_000]
    weft, _ = serve_files({str(size): HUGE[:size] for size in sizes})
    peer = http2.client(weft.connect(), {http2.Setting.WINDOW: 1 << 24})
    peer.send(http2.frame(http2.Kind.WINDOW_UPDATE, 0, http2.number(1 << 24)))
    for index, size in enumerate(sizes):
        peer.send(http2.headers(2 * index + 1, http2.request_fields(f"/{size}")))
    peer.send(http2.headers(99, http2.request_fields("/1000000", "HEAD")))
    for index, size in enumerate(sizes):
        assert peer.finish(2 * index + 1).body == HUGE[:size]
    assert peer.finish(99).heads[0]["content-length"] == "1000000" and not peer[99].body


def test_a_download_outlives_its_file_and_its_route(downloading):
    weft, root, connect = downloading()
    head = begin(client := connect())
    fill(root, {"next": b"new"})
    (root / "next").replace(root / "huge")
    eventually(lambda: connect().ask(request("GET /huge")).body == b"new")
    reload(weft, routes=[{"respond": {"body": "gone"}}])
    assert client.read_body(head).body == HUGE
    eventually(lambda: open_files(weft, root) == 0)


@pytest.mark.parametrize("size", [100, len(HUGE)])
def test_a_file_that_is_rewritten_meanwhile_is_cut_short(downloading, size):
    weft, root, connect = downloading()
    os.utime(root / "huge", (0, 1000))
    head = begin(client := connect())
    (root / "huge").write_bytes(bytes(size))
    assert len(client.read_until_closed()) < int(head.get("Content-Length"))
    weft.await_metric("weft_request_errors_total", 1, error="file_error")
    assert connect().ask(request("GET /huge")).body == bytes(size)


def test_a_file_that_grows_meanwhile_is_sent_as_it_was(downloading):
    _, root, connect = downloading()
    head = begin(client := connect())
    with open(root / "huge", "ab") as file:
        file.write(b"more")
    assert client.read_body(head).body == HUGE
    assert client.ask(request("GET /huge", "Range: bytes=-4")).body == b"more"


@pytest.mark.parametrize("route, error", [
    ({"timeouts": {"idle": "300ms"}}, "client_stalled"), ({"deadline": "300ms"}, "deadline"),
    ({}, "client_closed")])
def test_a_download_that_fails_gives_its_file_back(downloading, route, error):
    weft, root, connect = downloading(route)
    (client := connect()).send(request("GET /huge"))
    if error == "client_closed":
        client.read_head()
        client.reset()
    weft.await_metric("weft_request_errors_total", 1, error=error)
    eventually(lambda: open_files(weft, root) == 0)


def test_a_slow_client_that_has_half_closed_costs_nothing_and_gets_it_all(serve_files):
    weft, _ = serve_files({"huge": HUGE}, listener={"half_close": True})
    head = begin(client := weft.connect())
    client.socket.shutdown(socket.SHUT_WR)

    def ticks():
        with open(f"/proc/{weft.process.pid}/stat") as file:
            return file.read().split()[13:15]

    settled(ticks)
    assert client.read_body(head).body == HUGE


def test_a_hot_file_comes_from_memory_that_is_given_back(serve_files):
    weft, _ = serve_files({"a": noise(5000)})
    client = weft.connect()

    def is_from_memory():
        assert client.ask(request("GET /a")).body == noise(5000)
        metrics = weft.metrics()
        return metrics.total("weft_file_responses_total", route="site", source="memory") > 0 and \
            metrics.total("weft_file_cache_bytes") > 5000

    eventually(is_from_memory)
    assert weft.metrics().total("weft_file_responses_total", source="disk") >= 1
    weft.await_metric("weft_file_cache_bytes", 0)


def test_the_cache_is_bounded(serve_files):
    small = {f"small{number}": HUGE[:65_536] for number in range(400)}
    large = {f"large{number}": HUGE[:70_000] for number in range(100)}
    weft, root = serve_files({**small, **large})
    client = weft.connect()
    for name in (*large, *small):
        assert client.ask(request(f"HEAD /{name}")).status == 200
    assert weft.metrics().total("weft_file_cache_bytes") <= 16 << 20
    assert open_files(weft, root) <= 64


def test_open_files_leave_descriptors_for_clients(serve_files):
    names = [str(number) for number in range(100)]
    weft, _ = serve_files(dict.fromkeys(names, HUGE[:70_000]))
    limit = weft.descriptor_count() + 48
    resource.prlimit(weft.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
    for name in names:
        assert weft.ask(request(f"GET /{name}")).body == HUGE[:70_000]


@pytest.mark.threads
def test_reloads_and_replaced_files_lose_no_request(serve_files):
    versions = [HUGE[:100], HUGE[1:200_000]]
    weft, root = serve_files({"a": versions[0]})

    def download(client):
        return all(client.ask(request("GET /a")).body in versions for _ in range(300))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        results = [pool.submit(download, weft.connect()) for _ in range(4)]
        for turn in range(1, 11):
            (fill(root, {"next": versions[turn % 2]}) / "next").replace(root / "a")
            reload(weft, routes=[{"files": {"root": str(root), "listing": turn % 2 == 0}}])
        assert all(result.result() for result in results)
