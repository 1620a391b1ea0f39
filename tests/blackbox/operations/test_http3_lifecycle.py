"""HTTP/3 through reloads, stopping, binary upgrades and restarts."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.certificates import secured
from support.http1 import request
from support.http3 import Client, Code, needs_http3, request_fields
from support.lifecycle import config_file, editing, handing_over, reload
from support.ports import free_port, is_listening
from support.waiting import PATIENCE, eventually
from support.weft import SANITIZED, WEFT

pytestmark = needs_http3

REFUSED = 0x2


@pytest.fixture
def serve(launch, authority):
    def start(http3=True, **config):
        return launch.serve({"listeners": [{**secured(authority.localhost), "http3": http3}],
                             "routes": [{"origin": True}], **config})
    return start


def begin_echo(client):
    """A request that is in flight until `end_echo`."""
    echo = client.start(request_fields("/echo", "POST"), end=False)
    client.send(echo, b"before", end=False)
    client.wait(lambda: echo.body, "the first part")
    return echo


def end_echo(client, echo):
    client.send(echo, b" after")
    assert client.finish(echo).body == b"before after" and echo.ended


def close_code(client):
    client.wait(lambda: client.closed, "the close")
    return client.closed.error_code


def is_refused(port):
    with Client(port, waits=False) as client:
        return close_code(client) == REFUSED


def is_served(port):
    with Client(port) as client:
        return client.ask().status == 200


def self_signed(port):
    return f"listeners:\n- {{address: '127.0.0.1:{port}', tls: {{self_signed: true}}, http3: true}}"


def is_bound(port):
    rows = Path("/proc/net/udp").read_text().splitlines()
    return any(row.split()[1].endswith(f":{port:04X}") for row in rows)


def has_ended(pid):
    return not Path(f"/proc/{pid}/exe").exists()


def switch(weft, status=200, **keys):
    with editing(weft) as config:
        config["listeners"][0].update(keys)
    return reload(weft, status)


@pytest.mark.threads
def test_a_connection_goes_on_through_a_reload_to_the_new_routes(serve):
    weft = serve()
    with Client(weft.port) as client:
        echo = begin_echo(client)
        reload(weft, routes=[{"respond": {"status": 202}}])
        assert client.ask().status == 202
        end_echo(client, echo)
        assert not client.goaways


@pytest.mark.threads
def test_reloads_turn_http3_on_and_off(serve, authority):
    weft = serve(http3=False)
    over_tcp = weft.connect(tls=authority.client_context())
    for _ in range(2):
        assert over_tcp.ask().values("alt-svc") == []
        switch(weft, http3=True)
        assert over_tcp.ask().values("alt-svc") == [f'h3=":{weft.port}"; ma=86400']
        with Client(weft.port) as client:
            echo = begin_echo(client)
            switch(weft, http3=False)
            client.wait(lambda: client.goaways, "a GOAWAY")
            assert is_refused(weft.port)
            end_echo(client, echo)


def test_a_reload_that_cannot_have_the_udp_port_changes_nothing(serve):
    weft = serve(http3=False)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", weft.port))
        assert b"cannot listen for HTTP/3" in switch(weft, 422, http3=True).body
    reload(weft)
    assert is_served(weft.port)


def test_a_listener_that_is_removed_drains_and_frees_its_port(serve):
    weft = serve()
    with Client(weft.port) as client:
        echo = begin_echo(client)
        switch(weft, address=f"127.0.0.1:{free_port()}")
        client.wait(lambda: client.goaways, "a GOAWAY")
        end_echo(client, echo)
        assert close_code(client) == Code.NO_ERROR
    eventually(lambda: not is_bound(weft.port))


@pytest.mark.threads
def test_stopping_sends_goaway_finishes_requests_and_refuses_clients(serve):
    weft = serve()
    with Client(weft.port) as busy, Client(weft.port) as idle:
        echo = begin_echo(busy)
        assert idle.ask().status == 200
        weft.process.send_signal(signal.SIGTERM)
        busy.wait(lambda: busy.goaways, "a GOAWAY")
        assert is_refused(weft.port)
        assert close_code(idle) == Code.NO_ERROR and idle.goaways[-1] == 4
        end_echo(busy, echo)
        assert close_code(busy) == Code.NO_ERROR
    assert weft.process.wait(PATIENCE) == 0


def test_the_udp_port_is_free_while_only_tcp_drains(serve, authority):
    weft = serve()
    over_tcp = weft.connect(tls=authority.client_context())
    over_tcp.send(request("GET /?fault=hang"))
    weft.await_metric("weft_requests_in_flight", 1)
    assert is_bound(weft.port)
    weft.process.send_signal(signal.SIGTERM)
    eventually(lambda: not is_bound(weft.port), "the UDP port to be free")
    assert weft.metrics().total("weft_requests_in_flight") == 1
    over_tcp.close()
    assert weft.process.wait(PATIENCE) == 0


def test_a_stalled_handshake_does_not_hold_up_the_stop(serve):
    weft = serve(shutdown={"drain": "1m"})
    switch(weft, timeouts={"handshake": "1m"})
    with Client(weft.port, waits=False) as client:
        client.flush()
        assert select.select([client.socket], [], [], PATIENCE)[0]
        weft.stop()


def test_the_end_of_the_drain_closes_what_is_left(serve):
    weft = serve(shutdown={"drain": "50ms"})
    with Client(weft.port) as client:
        echo = begin_echo(client)
        weft.process.send_signal(signal.SIGTERM)
        client.wait(lambda: client.closed, "the close")
        assert not echo.ended
    assert weft.process.wait(PATIENCE) == 0 and "cutting 1 connection short" in weft.log


@pytest.mark.parametrize("workers", [1, 3])
def test_after_an_upgrade_the_old_process_finishes_its_requests(serve, workers):
    weft = serve(workers=2)
    with Client(weft.port) as client:
        echo = begin_echo(client)
        with editing(weft) as config:
            config.update(workers=workers, routes=[{"respond": {"status": 202}}])
        with handing_over(weft):
            client.wait(lambda: client.goaways, "a GOAWAY")
            for _ in range(6):
                with Client(weft.port) as later:
                    assert later.ask().status == 202
            client.move("127.0.0.2")
            end_echo(client, echo)
            assert close_code(client) == Code.NO_ERROR
            assert weft.process.wait(PATIENCE) == 0


def test_a_second_upgrade_waits_until_the_first_process_has_drained(serve):
    weft = serve()
    with Client(weft.port) as client:
        echo = begin_echo(client)
        with handing_over(weft) as second:
            os.kill(second, signal.SIGUSR2)
            eventually(lambda: "waiting for an earlier weft" in weft.log)
            end_echo(client, echo)
            assert close_code(client) == Code.NO_ERROR
            third = eventually(lambda: re.findall(r"process (\d+) has taken over", weft.log)[1:])[0]
            try:
                eventually(lambda: has_ended(second), "the second process to end")
                assert is_served(weft.port)
            finally:
                os.kill(int(third), signal.SIGTERM)
                eventually(lambda: has_ended(third), "the third process to end")


def test_a_failed_upgrade_leaves_http3_with_the_old_process(serve):
    weft = serve()
    with editing(weft) as config:
        config["user"] = "no-such-user"
    weft.process.send_signal(signal.SIGUSR2)
    eventually(lambda: "this one carries on" in weft.log)
    assert is_served(weft.port)


@pytest.mark.skipif(os.geteuid() != 0 or SANITIZED, reason="needs root, and no leak checker")
def test_an_upgrade_needs_no_privileges(launch, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        subprocess.run(["install", WEFT, folder / "weft"], check=True)
        monkeypatch.setattr("support.weft.WEFT", str(folder / "weft"))
        (folder / "weft.yaml").write_text(
            "user: nobody\nadmin: off\nworkers: 2\nroutes: [{origin: true}]\n"
            + self_signed(port))
        weft = launch.start("serve", folder / "weft.yaml", ports=[port])
        assert is_served(port)
        with handing_over(weft):
            assert weft.process.wait(PATIENCE) == 0 and is_served(port)


def test_after_a_crash_the_next_process_resets_old_connections(serve, launch):
    stopped = serve()
    stopped.stop()
    arguments = ("serve", config_file(stopped))
    with subprocess.Popen([WEFT, *arguments], stderr=subprocess.DEVNULL) as doomed:
        try:
            eventually(lambda: is_listening(stopped.port))
            client = Client(stopped.port)
            assert client.ask().status == 200
        finally:
            doomed.kill()
    eventually(lambda: not is_listening(stopped.port))
    with client:
        launch.start(*arguments, ports=[stopped.port])
        client.start()
        client.flush()
        client.socket.settimeout(PATIENCE)
        while not client.socket.recv(65535).endswith(client.quic._peer_cid.stateless_reset_token):
            pass


def test_a_udp_socket_from_systemd_is_used(launch, monkeypatch, tmp_path):
    monkeypatch.setattr("support.weft.WEFT", "/bin/bash")
    path, port = tmp_path / "weft.yaml", free_port()
    path.write_text("admin: off\nworkers: 2\nroutes: [{origin: true}]\n"
                    + self_signed(port))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as given:
        given.bind(("127.0.0.1", port))
        weft = launch.start("-c", f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{given.fileno()}', "-",
                            WEFT, "serve", path, ports=[port], pass_fds=[given.fileno()])
        with Client(port) as client:
            begin_echo(client)
            with handing_over(weft):
                assert weft.process.wait(PATIENCE) == 0 and is_served(port)
                assert close_code(client) == Code.NO_ERROR
