"""WebSocket tunnels, and the origin's /ws."""

import asyncio
import os
import socket

import pytest
import websockets

from support.http1 import request, response
from support.waiting import PATIENCE

OFFER = ("Connection: keep-alive, Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
         "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
SWITCH = response(101, "Connection: Upgrade", "Upgrade: websocket", body=None)


def open_tunnel(weft, server):
    client = weft.connect()
    client.send(request("GET /", *OFFER) + b"early")
    far = server.accept()
    seen = far.read_head()
    assert (seen.get("Connection"), seen.get("Upgrade")) == ("Upgrade", "websocket")
    far.send(SWITCH + b"hello")
    head = client.read_head()
    assert (head.status, head.get("Upgrade")) == (101, "websocket")
    assert (client.read_exactly(5), far.read_exactly(5)) == (b"hello", b"early")
    return client, far


@pytest.mark.threads
@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_a_real_client_talks_to_the_origin_through_tls(launch, authority, protocol):
    weft = launch.proxy(launch.command("origin").url, upstream={"protocol": protocol},
                        listener={"tls": {"certificates": [authority.localhost.config]}})

    async def talk():
        async with websockets.connect(f"wss://127.0.0.1:{weft.port}/ws", max_size=None,
                                      ssl=authority.client_context()) as peer:
            for message in ("héllo", b"", os.urandom(3 << 20)):
                await peer.send(message)
                assert await peer.recv() == message
            await peer.send(["in ", "three ", "parts"])
            assert await peer.recv() == "in three parts"
            await (await peer.ping())
            await peer.close(4000)
            assert peer.close_code == 4000

    asyncio.run(asyncio.wait_for(talk(), PATIENCE))
    weft.await_metric("weft_requests_total", 1, code=101)
    weft.await_metric("weft_tunnels_open", 0)


@pytest.mark.parametrize("closer", [0, 1], ids=["client", "server"])
def test_one_direction_goes_on_after_the_other_has_ended(proxied, closer):
    ends = open_tunnel(*proxied())
    first, second = ends[closer], ends[1 - closer]
    first.socket.shutdown(socket.SHUT_WR)
    assert second.read_until_closed() == b""
    second.send(b"last words")
    second.close()
    assert first.read_until_closed() == b"last words"


def test_a_tunnel_outlives_the_deadline_and_ends_with_silence(proxied):
    weft, server = proxied(route={"deadline": "500ms",
                                  "timeouts": {"tunnel": "1s", "idle": "100ms"}})
    client, far = open_tunnel(weft, server)
    weft.await_metric("weft_tunnels_open", 1)
    client.socket.settimeout(0.25)
    for _ in range(6):
        with pytest.raises(TimeoutError):
            client.socket.recv(1)
        client.send(b"x")
        assert far.read_exactly(1) == b"x"
    client.socket.settimeout(PATIENCE)
    assert far.read_until_closed() == client.read_until_closed() == b""


def test_a_reset_ends_both_sides(proxied):
    client, far = open_tunnel(*proxied())
    client.reset()
    assert far.read_until_closed() == b""


def test_a_refused_upgrade_is_an_ordinary_exchange(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("GET /", *OFFER) + request("GET /next"))
    far = server.accept()
    far.read_head()
    far.send(response(403))
    assert client.read().status == 403
    assert far.read_head().get("X-Forwarded-For") == "127.0.0.1"


def test_other_offers_are_ignored_and_cannot_be_granted(proxied):
    weft, server = proxied()
    client = weft.connect()
    client.send(request("GET /", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c",
                        "HTTP2-Settings: AAMAAABk"))
    far = server.accept()
    seen = far.read_head()
    assert not seen.values("Upgrade") and not seen.values("HTTP2-Settings")
    far.send(SWITCH)
    assert client.read().status == 502


def test_the_origin_checks_the_handshake(launch):
    origin = launch.command("origin")
    assert origin.ask(request("GET /ws")).status == 400
    client = origin.connect()
    client.send(request("GET /ws", *OFFER))
    assert client.read_head().get("Sec-WebSocket-Accept") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
