"""Taking a server out of use and back, and the guide to deploys."""

import contextlib
import json
import signal
import socket
import subprocess
import threading
from urllib.parse import quote

import pytest
import yaml

from support.http1 import connect, request, response
from support.lifecycle import editing, reload
from support.manual import blocks
from support.ports import free_port
from support.resolver import Resolver
from support.tcp import assert_joined
from support.upstream import replies
from support.waiting import PATIENCE, eventually
from support.weft import WEFT

IN_FLIGHT, DRAINING = "weft_upstream_server_in_flight", "weft_upstream_server_draining"
HEALTH = {"path": "/healthz", "interval": "20ms", "timeout": "30s"}


def start(address, action):
    return f"POST /upstreams/app/servers/{address}/{action}"


def change(weft, address, action, status=200):
    answer = weft.ask_admin(start(address, action))
    assert answer.status == status, answer.body
    return json.loads(answer.body) if status == 200 else answer.body.decode()


def listed(weft, member="state"):
    upstream = json.loads(weft.ask_admin("GET /upstreams").body)["upstreams"][0]
    return {server["address"]: server[member] for server in upstream["servers"]}


def statuses(weft, count=6):
    client = weft.connect()
    return {client.ask().status for _ in range(count)}


@contextlib.contextmanager
def waiting_for_drain(weft, address):
    with connect(weft.admin_port) as admin:
        admin.send(request(start(address, "drain?wait=1m"), host="localhost"))
        weft.await_metric(DRAINING, 1, server=address)
        yield admin


@pytest.mark.threads
def test_a_drained_server_gets_nothing_until_it_is_resumed(launch, upstream):
    first, second = upstream(replies(response(201))), upstream(replies())
    weft = launch.proxy(first.address, second.address, upstream={"balance": "round_robin"})
    assert change(weft, first.address, "drain") == {
        "address": first.address, "state": "drained", "health": "up", "drain": "admin",
        "in_flight": 0}
    assert statuses(weft) == {200}
    reload(weft, upstreams={"app": {"servers": [first.address, second.address]}})
    assert weft.ask_admin("POST /components/upstream:app/restart").status == 200
    assert statuses(weft) == {200}
    assert listed(weft) == {first.address: "drained", second.address: "up"}
    change(weft, second.address, "drain")
    assert weft.ask().proxy_error == "destination_unavailable"
    assert change(weft, first.address, "resume?wait=1s")["state"] == "up"
    assert statuses(weft) == {201}


@pytest.mark.threads
def test_the_wait_covers_a_request_from_before_a_reload_and_the_pool_is_closed(proxied):
    weft, server = proxied()
    (client := weft.connect()).send(request())
    (far := server.accept()).read_head()
    reload(weft, upstreams={"app": {"servers": server.address, "slow_start": "1s"}})
    assert weft.metrics().total(IN_FLIGHT) == 1
    assert "1 in flight" in change(weft, server.address, "drain?wait=20ms", 504)
    with waiting_for_drain(weft, server.address) as admin:
        assert listed(weft) == {server.address: "draining"}
        far.send(response())
        assert client.read().status == 200
        assert json.loads(admin.read().body)["state"] == "drained"
    assert far.read_until_closed() == b""


def test_a_drain_closes_idle_connections(proxied):
    weft, server = proxied(upstream={"pool": {"idle_timeout": "1h"}})
    (client := weft.connect()).send(request())
    (far := server.accept()).read_head()
    far.send(response())
    assert client.read().status == 200
    change(weft, server.address, "drain")
    assert far.read_until_closed() == b""


def test_a_tunnel_counts_and_a_resumption_ends_the_wait(proxied):
    weft, server = proxied(route={"upgrades": "any"})
    upgrade = "Connection: Upgrade", "Upgrade: chat"
    (client := weft.connect()).send(request("GET /", *upgrade))
    (far := server.accept()).read_head()
    far.send(response(101, *upgrade, body=None))
    assert client.read_head().status == 101
    with waiting_for_drain(weft, server.address) as admin:
        client.send("ping")
        assert far.read_exactly(4) == b"ping"
        change(weft, server.address, "resume")
        assert admin.read().status == 409
    client.close()
    far.close()
    assert change(weft, server.address, "drain?wait=1m")["in_flight"] == 0


def test_a_tcp_connection_counts(launch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        weft = launch.serve({"listeners": [{"tcp": "app"}], "upstreams": {"app": address}})
        with socket.create_connection(("127.0.0.1", weft.port), PATIENCE) as client:
            client.sendall(b"a")
            while not (far := listener.accept()[0]).recv(1):  # the probe for the listening port
                far.close()
            with far:
                assert "in flight" in change(weft, address, "drain?wait=20ms", 504)
                assert_joined(client, far)
    assert change(weft, address, "drain?wait=1m")["state"] == "drained"


def test_a_drain_in_the_file_also_holds_for_a_request_that_was_queued(launch, upstream):
    server = upstream()
    weft = launch.proxy(server.address, upstream={"concurrency": 1})
    (first := weft.connect()).send(request())
    (far := server.accept()).read_head()
    (queued := weft.connect()).send(request())
    weft.await_metric("weft_upstream_queue_length", 1)
    with editing(weft) as config:
        config["upstreams"]["app"]["servers"] = [{"address": server.address, "drain": True}]
    reload(weft)
    far.send(response())
    assert (first.read().status, queued.read().status) == (200, 503)
    assert listed(weft, "drain") == {server.address: "file"}
    assert "drain: true" in change(weft, server.address, "resume", 409)
    reload(weft, upstreams={"app": server.address})
    assert listed(weft) == {server.address: "up"}


def test_a_drain_lasts_while_an_address_is_away_from_dns(launch, tmp_path):
    (tmp_path / "empty").write_text("")
    with contextlib.closing(Resolver()) as resolver:
        both = "app.test. 0 A 127.0.0.1", "app.test. 0 A 127.0.0.2"
        resolver.publish(*both)
        port = free_port()
        weft = launch.serve({
            "dns": {"servers": [resolver.address], "resolv_conf": tmp_path / "empty",
                    "hosts_file": tmp_path / "empty", "min_ttl": "20ms"},
            "upstreams": {"app": f"app.test:{port}"}, "routes": [{"proxy": "app"}]})
        eventually(lambda: len(listed(weft)) == 2)
        change(weft, (address := f"127.0.0.2:{port}"), "drain")
        resolver.publish(both[0])
        eventually(lambda: change(weft, address, "drain")["health"] == "absent")
        resolver.publish(*both)
        assert eventually(lambda: listed(weft).get(address)) == "drained"


def test_mistakes_change_nothing(launch):
    address = "unix:/run/none/app.sock"
    weft = launch.proxy(address)
    assert "GET /upstreams" in change(weft, "127.0.0.1:1", "drain", 404)
    assert "needs a unit" in change(weft, address, "drain?wait=60", 400)
    assert "only parameter" in change(weft, address, "drain?timeout=60s", 400)
    assert listed(weft) == {address: "up"}
    assert change(weft, quote(address, safe=""), "drain")["state"] == "drained"


def test_a_new_server_is_unhealthy_until_its_first_check(launch, upstream):
    checked = threading.Event()

    def script(connection, asked):
        assert asked.target != "/healthz" or checked.wait(PATIENCE)
        connection.send(response(201))
    old, new = upstream(replies()), upstream(script)
    settings = {"health": {**HEALTH, "initial": "unhealthy", "healthy": 100},
                "balance": "round_robin"}
    weft = launch.proxy(old.address, upstream=settings, route={"timeouts": {"connect": "1m"}})
    assert statuses(weft) == {200}
    reload(weft, upstreams={"app": {"servers": [old.address, new.address], **settings}})
    assert statuses(weft) == {200} and listed(weft)[new.address] == "unhealthy"
    assert "unhealthy" in change(weft, new.address, "resume?wait=20ms", 504)

    change(weft, old.address, "drain")
    (client := weft.connect()).send(request())
    weft.await_metric("weft_requests_in_flight", 1, route="all")
    checked.set()
    assert client.read().status == 201


def in_guide(language):
    return [block.text for block in blocks(language) if block.page == "guides/deploys.md"]


@pytest.mark.threads
def test_the_guides_rolling_deploy_fails_no_post(launch, tmp_path):
    """The guide's ./deploy names a server on standard output, and this test replaces it."""
    def start_origin(port):
        return launch.start("origin", "--listen", f"127.0.0.1:{port}", "--admin", "off",
                            "--workers", 1, ports=[port])
    origins = {f"127.0.0.1:{port}": start_origin(port) for port in [free_port() for _ in range(4)]}
    *stable, canary = origins
    config = yaml.safe_load(in_guide("yaml")[0])
    script = "".join(in_guide("sh"))
    for shown, address in zip(config["upstreams"]["stable"]["servers"], stable):
        script = script.replace(shown, address)
    for name, servers in ("stable", stable), ("canary", [canary]):
        config["upstreams"][name]["servers"] = servers
        config["upstreams"][name]["health"].update(HEALTH)
    weft = launch.serve({**config, "listeners": [{}]})
    script = script.replace(":9901", f":{weft.admin_port}").replace("curl ", "curl -o /dev/null ")
    (deploy := tmp_path / "deploy").write_text('#!/bin/sh\necho "$1"\nread -r done\n')
    deploy.chmod(0o755)

    def await_traffic(server):
        def successes():
            return weft.metrics().total("weft_upstream_attempts_total", server=server,
                                        result="success")
        wanted = successes() + 5
        eventually(lambda: successes() >= wanted, f"requests to {server}")

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([WEFT, "load", f"{weft.url}/?delay=5ms", "-X", "POST", "--body", "order",
                           "-c", "12", "-d", "5m", "--json", "-"], **pipes) as load:
        try:
            await_traffic(canary)
            with subprocess.Popen(["sh", "-ec", script], cwd=tmp_path, **pipes) as shell:
                for server in stable:
                    assert shell.stdout.readline().strip() == server
                    (old := origins[server]).process.send_signal(signal.SIGSTOP)
                    await_traffic(canary)
                    assert weft.metrics().total(IN_FLIGHT, server=server) == 0
                    old.process.send_signal(signal.SIGCONT)
                    old.stop()
                    start_origin(old.port)
                    print(file=shell.stdin, flush=True)
            assert shell.returncode == 0
            for server in stable:
                await_traffic(server)
        finally:
            load.send_signal(signal.SIGINT)
        ops = json.loads(load.communicate()[0])["ops"]
    assert ops["failed"] == 0 and ops["ok"] > 0
    assert weft.metrics().total("weft_upstream_attempts_total", result="failure") == 0
    weft.stop()  # first, or each origin would wait for its idle connections
