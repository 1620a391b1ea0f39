"""Thousands of slow clients leave a normal one served, in bounded memory."""

import contextlib
import os
import resource
import socket

import pytest

from support.crowd import Crowd, client_hello, unsent_bytes
from support.http1 import request
from support.http2 import PREFACE, data, headers, request_fields, settings
from support.isolation import private_network
from support.waiting import eventually, settled
from support.weft import SANITIZED

KIB = 1024
# The proxy needs two descriptors for each.
SIZE = min(1000 if SANITIZED else 9000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] * 9 // 20)
H2, HELLO, HUGE = PREFACE + settings({}), client_hello(), "/?size=1GB"
LISTENERS = [{"timeouts": {"head": "none"}},
             {"timeouts": {"handshake": "none"}, "tls": {"self_signed": True}}]

# What each sends at once, what it then drips, whether the upstream sees it, and what it may cost.
SLOW_CLIENTS = {
    "head": (b"GET / HTTP/1.1\r\nX: ", b"aa", False, 20 * KIB),
    "body": (request("POST /", "Content-Length: 9"), b"aa", True, 32 * KIB),
    "handshake": (HELLO[:20], HELLO[20:22], False, 80 * KIB),
    "h2 head": (H2 + headers(1)[:12], headers(1)[12:14], False, 64 * KIB),
    "h2 body": (H2 + headers(1, request_fields("/", "POST"), end=False) + data(1, bytes(9))[:9],
                b"aa", True, 96 * KIB),
    "never reads": (request(f"GET {HUGE}"), b"", True, 160 * KIB),
}


@pytest.mark.parametrize("kind", SLOW_CLIENTS)
def test_a_crowd_of_slow_clients_leaves_a_normal_one_served(launch, kind):
    opening, drops, is_proxied, cost = SLOW_CLIENTS[kind]
    size = SIZE if drops or os.environ.get("WEFT_FULL_CROWDS") else min(SIZE, 1000)
    # With the usual buffers, clients that never read would take much of the machine's TCP memory.
    small = dict.fromkeys(("ipv4/tcp_rmem", "ipv4/tcp_wmem"), "4096 4096 4096")
    with contextlib.nullcontext() if drops else private_network(small):
        origin = launch.command("origin")
        weft = launch.serve({"listeners": LISTENERS, "upstreams": {"app": origin.port},
                             "routes": [{"proxy": "app", "timeouts": {"connect": "none"}}]})
        assert weft.ask().status == 200
        before = weft.peak_memory()
        with Crowd(weft.ports[kind == "handshake"], size, opening) as crowd:
            eventually(lambda: weft.metrics().total("process_open_fds") > size)
            origin.await_metric("weft_requests_in_flight", size * is_proxied)
            for drop in drops:
                crowd.send(bytes([drop]))
                assert weft.ask().status == 200
            assert weft.ask().status == 200
            assert weft.metrics().total("process_open_fds") > size
            assert SANITIZED or weft.peak_memory() - before < size * cost
        weft.await_metric("weft_connections_open", 0)
        origin.await_metric("weft_requests_in_flight", 0)


@pytest.mark.parametrize("through_proxy", [False, True])
def test_the_kernel_holds_little_for_one_of_a_crowd_that_does_not_read(launch, through_proxy):
    weft = launch.command("origin")
    if through_proxy:
        weft = launch.proxy(f"127.0.0.1:{weft.port}")
    with Crowd(weft.port, 64), Crowd(weft.port, 1, request(f"GET {HUGE}")) as last:
        client = last.members[0]
        client.recv(1, socket.MSG_PEEK)
        assert 0 < settled(lambda: unsent_bytes(client), quiet=0.1) < 256 * KIB
