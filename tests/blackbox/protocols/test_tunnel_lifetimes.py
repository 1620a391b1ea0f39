"""What a tunnel holds, and how it ends."""

import asyncio
import os
import signal
import struct
import threading

import pytest
import websockets

from support.http1 import request, response
from support.lifecycle import components, editing, handing_over, reload
from support.ports import free_port
from support.waiting import PATIENCE, eventually, settled

OFFER = request("GET /ws", "Connection: Upgrade", "Upgrade: websocket")
SWITCH = response(101, "Connection: Upgrade", "Upgrade: websocket", body=None)
BINARY, CLOSE, GOING_AWAY = 0x82, 0x88, struct.pack("!H", 1001)


def frame(payload, first=BINARY, mask=b""):
    masked = 0x80 if mask else 0
    size = len(payload)
    length = (struct.pack("!B", masked | size) if size < 126 else
              struct.pack("!BH", masked | 126, size) if size < 65536 else
              struct.pack("!BQ", masked | 127, size))
    return bytes([first]) + length + mask + payload


def read_frame(connection):
    """Its first byte, whether it was masked, and its payload."""
    first, second = connection.read_exactly(2)
    size = second & 0x7f
    if size >= 126:
        size = int.from_bytes(connection.read_exactly(2 if size == 126 else 8), "big")
    mask = connection.read_exactly(4) if second & 0x80 else b""
    payload = connection.read_exactly(size)
    if any(mask):
        payload = bytes(byte ^ mask[i % 4] for i, byte in enumerate(payload))
    return first, bool(mask), payload


def echoes_after_upgrade(connection, asked):
    if not asked.get("Upgrade"):
        return connection.send(response(body=str(connection.socket.getsockname()[1])))
    connection.send(SWITCH)
    while True:
        connection.send(connection.read_exactly(1))


def open_tunnel(weft):
    client = weft.connect()
    assert client.ask(OFFER).status == 101
    return client


def assert_echoes(client):
    client.send(b"x")
    assert client.read_exactly(1) == b"x"


@pytest.fixture
def tunnel(launch, upstream):
    """weft with a short drain, and the two ends of a tunnel through it."""
    server = upstream()
    weft = launch.serve({"shutdown": {"drain": "100ms"}, "routes": [{"proxy": "app"}],
                         "upstreams": {"app": {"servers": [server.address]}}})
    client = weft.connect()
    client.send(OFFER)
    far = server.accept()
    far.read_head()
    far.send(SWITCH)
    assert client.read_head().status == 101
    return weft, client, far


@pytest.mark.threads
def test_a_tunnel_keeps_nothing_of_its_configuration(launch, upstream):
    server = upstream(echoes_after_upgrade)
    weft = launch.proxy(server.address, upstream={"health": {"path": "/", "interval": "20ms"}})
    client = open_tunnel(weft)
    reload(weft, upstreams={}, routes=[{"respond": 204}])
    eventually(lambda: not any(component["retired"] for component in components(weft)))
    settled(lambda: len(server.requests))
    assert server.address not in weft.metrics().text
    assert_echoes(client)

    listed = weft.ask_admin("GET /requests").body.decode()
    assert all(f'"{name}"' in listed for name in ("all", "app", server.address)), listed
    client.close()
    weft.await_metric("weft_tunnels_open", 0)


@pytest.mark.threads
def test_a_tunnel_outlives_its_servers_address(launch, upstream, tmp_path):
    port = free_port()
    upstream(echoes_after_upgrade, host="127.0.0.2", port=port)
    (hosts := tmp_path / "hosts").write_text("127.0.0.2 app.test\n")
    weft = launch.serve({"dns": {"servers": [], "hosts_file": hosts, "hosts_ttl": "20ms"},
                         "upstreams": {"app": {"servers": [f"app.test:{port}"]}},
                         "routes": [{"proxy": "app"}]})
    client = open_tunnel(weft)
    hosts.write_text("127.0.0.3 app.test\n")
    eventually(lambda: "127.0.0.2" not in weft.metrics().text)
    assert_echoes(client)
    client.close()
    weft.await_metric("weft_tunnels_open", 0)


def test_tunnels_count_for_least_requests_also_after_a_reload(launch, upstream):
    busy, idle = upstream(echoes_after_upgrade), upstream(echoes_after_upgrade)
    weft = launch.proxy(busy.address)
    tunnels = [open_tunnel(weft) for _ in range(3)]
    with editing(weft) as config:
        config["upstreams"]["app"]["servers"].append(idle.address)
    reload(weft)

    def share_of_idle():
        client = weft.connect()
        return sum(int(client.ask(request()).body) == idle.port for _ in range(400)) / 400

    assert share_of_idle() > 0.65
    for client in tunnels:
        client.close()
    weft.await_metric("weft_tunnels_open", 0)
    assert 0.35 < share_of_idle() < 0.65


@pytest.mark.threads
def test_a_drain_ends_with_a_close_frame_each_way(tunnel):
    weft, client, far = tunnel
    weft.process.send_signal(signal.SIGTERM)
    assert read_frame(client) == (CLOSE, False, GOING_AWAY)
    assert read_frame(far) == (CLOSE, True, GOING_AWAY)
    assert client.read_until_closed() == far.read_until_closed() == b""
    assert weft.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("size, cut", [(5, 1), (300, 3), (70_000, 9), (70_000, 40_000)])
def test_the_close_frame_waits_for_the_end_of_the_frame_under_way(tunnel, size, cut):
    weft, client, far = tunnel
    payload = os.urandom(size)
    far.send(frame(b"") + frame(payload)[:cut])
    assert read_frame(client) == (BINARY, False, b"")
    weft.process.send_signal(signal.SIGTERM)
    assert read_frame(far)[0] == CLOSE
    far.send(frame(payload)[cut:] + frame(b"too late"))
    assert read_frame(client) == (BINARY, False, payload)
    assert read_frame(client) == (CLOSE, False, GOING_AWAY)
    assert weft.process.wait(PATIENCE) == 0


def test_a_busy_tunnel_ends_in_whole_frames(tunnel):
    weft, client, far = tunnel
    payload = os.urandom(200_000)

    def flood():
        try:
            while True:
                far.send(frame(payload))
        except OSError:
            pass

    (sender := threading.Thread(target=flood)).start()
    weft.process.send_signal(signal.SIGTERM)
    while (got := read_frame(client))[0] != CLOSE:
        assert got == (BINARY, False, payload)
    assert got[2] == GOING_AWAY
    assert weft.process.wait(PATIENCE) == 0
    sender.join()


def test_no_second_close_frame_follows_the_servers_own(tunnel):
    weft, client, far = tunnel
    far.send(frame(struct.pack("!H", 1000), CLOSE))
    assert read_frame(client)[0] == CLOSE
    weft.process.send_signal(signal.SIGTERM)
    assert client.read_until_closed() == b""
    assert weft.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("proxied", [False, True])
def test_a_real_client_is_told_of_an_upgrade(launch, proxied):
    route = {"proxy": "app"} if proxied else {"origin": {}}
    weft = launch.serve({"shutdown": {"drain": "100ms"}, "routes": [route],
                         "upstreams": {"app": {"servers": [launch.command("origin").url]}}})

    async def talk():
        async with websockets.connect(f"ws://127.0.0.1:{weft.port}/ws") as peer:
            await peer.send("hello")
            assert await peer.recv() == "hello"
            with handing_over(weft):
                await peer.wait_closed()
            return peer.close_code

    assert asyncio.run(asyncio.wait_for(talk(), PATIENCE)) == 1001
    assert weft.process.wait(PATIENCE) == 0


def test_last_words_arrive_though_the_server_has_stopped_listening(tunnel):
    _, client, far = tunnel
    last = frame(os.urandom(20_000))
    far.send(last)
    far.close()
    client.send(frame(b"still talking", mask=bytes(4)))
    assert client.read_until_closed() == last
