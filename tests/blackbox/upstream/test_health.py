"""Health checks and ejection."""

import contextlib
import json
import signal
import subprocess

import pytest

from support.http1 import request, response
from support.ports import free_port, is_listening
from support.upstream import replies, stalls
from support.waiting import PATIENCE, eventually
from support.weft import WEFT

UP, EJECTIONS = "weft_upstream_server_up", "weft_upstream_ejections_total"
CHECKS, ATTEMPTS = "weft_upstream_health_checks_total", "weft_upstream_attempts_total"
OFTEN = {"interval": "20ms", "timeout": "10s"}
HEALTHZ = {"path": "/healthz", **OFTEN}


class Patient:
    """A script whose two statuses the test can change."""

    def __init__(self, status=200):
        self.status, self.health = status, 200

    def __call__(self, connection, asked):
        connection.send(response(self.health if asked.target == "/healthz" else self.status))


def await_more(weft, name, more, **labels):
    wanted = weft.metrics().total(name, **labels) + more
    eventually(lambda: weft.metrics().total(name, **labels) >= wanted, f"more {name}{labels}")


def statuses(weft, count, data=request()):
    client = weft.connect()
    return [client.ask(data).status for _ in range(count)]


@contextlib.contextmanager
def running(*arguments):
    with subprocess.Popen([WEFT, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.threads
def test_a_server_is_out_while_it_fails_its_checks(launch, upstream):
    server = upstream(patient := Patient(201))
    weft = launch.proxy(server.address, {"address": upstream(Patient()).address, "backup": True},
                        upstream={"health": {**HEALTHZ, "host": "check.test"}})
    assert statuses(weft, 5) == [201] * 5
    patient.health = 404
    weft.await_metric(UP, 0, server=server.address)
    assert statuses(weft, 5) == [200] * 5
    patient.health = 200
    weft.await_metric(UP, 1, server=server.address)
    assert statuses(weft, 5) == [201] * 5
    assert "unhealthy: Status 404" in weft.log and "healthy again" in weft.log
    assert {r.get("Host") for r in server.requests if r.target == "/healthz"} == {"check.test"}


def test_with_every_server_unhealthy_the_answer_is_503(launch, upstream):
    weft = launch.proxy(upstream(stalls).address, f"127.0.0.1:{free_port()}",
                        upstream={"health": {**HEALTHZ, "timeout": "50ms"}})
    weft.await_metric(UP, 0)
    answer = weft.ask()
    assert (answer.status, answer.proxy_error) == (503, "destination_unavailable")
    assert "No answer in time" in weft.log and "refused" in weft.log


def test_a_check_with_no_path_only_connects(launch, upstream):
    port = free_port()
    weft = launch.proxy(f"127.0.0.1:{port}", upstream={"health": OFTEN})
    weft.await_metric(UP, 0)
    assert weft.ask().status == 503
    server = upstream(replies(), port=port)
    weft.await_metric(UP, 1)
    assert not server.requests and weft.ask().status == 200


@pytest.mark.threads
@pytest.mark.parametrize("health", [OFTEN, {**OFTEN, "path": "/?status=418", "status": "4xx"}])
@pytest.mark.parametrize("listener, settings", [
    ({"protocol": "h2"}, {"protocol": "h2"}),
    ({"proxy_protocol": True}, {"proxy_protocol": "v1"}),
    ({"proxy_protocol": True}, {"proxy_protocol": "v2"}),
])
def test_checks_connect_as_requests_do(launch, health, listener, settings):
    origin = launch.serve({"listeners": [listener], "routes": [{"origin": True}]})
    weft = launch.proxy(f"127.0.0.1:{origin.port}", upstream={"health": health, **settings})
    await_more(weft, CHECKS, 3, result="ok")
    assert weft.metrics().total(CHECKS, result="error") == 0
    assert "expects the PROXY protocol" not in origin.log


def test_checks_verify_certificates_as_requests_do(launch):
    address = f"https://127.0.0.1:{launch.command('origin', '--self-signed').port}"
    strict = launch.proxy(address, upstream={"health": HEALTHZ})
    strict.await_metric(UP, 0)
    assert "certificate" in strict.log
    lax = launch.proxy(address, upstream={"health": HEALTHZ, "tls": {"verify": False}})
    await_more(lax, CHECKS, 3, result="ok")


def test_a_names_addresses_are_checked_for_as_long_as_it_has_them(launch, upstream, tmp_path):
    port, hosts = upstream(Patient()).port, tmp_path / "hosts"
    hosts.write_text("127.0.0.1 app.test\n127.0.0.2 app.test\n")
    weft = launch.serve({
        "dns": {"servers": [], "hosts_file": hosts, "hosts_ttl": "20ms", "min_ttl": "20ms"},
        "upstreams": {"app": {"servers": [f"app.test:{port}"], "health": HEALTHZ}},
        "routes": [{"proxy": "app"}]})
    eventually(lambda: f"127.0.0.2:{port}: unhealthy" in weft.log)
    hosts.write_text("127.0.0.1 app.test\n")
    eventually(lambda: len(weft.metrics().series(UP)) == 1)
    await_more(weft, CHECKS, 2, result="ok")


@pytest.mark.parametrize("status", [500, 503])
def test_a_failing_server_is_ejected_and_serves_only_if_no_other_can(launch, upstream, status):
    bad, good = upstream(Patient(status)), upstream(patient := Patient())
    weft = launch.proxy(bad.address, good.address,
                        upstream={"ejection": {"duration": "1h"}, "health": HEALTHZ})
    eventually(lambda: statuses(weft, 10) and weft.metrics().total(EJECTIONS, server=bad.address))
    assert statuses(weft, 20) == [200] * 20 and "ejected for 1h" in weft.log
    patient.health = 500
    weft.await_metric(UP, 0)
    assert statuses(weft, 3) == [status] * 3


def test_ejection_can_be_turned_off(launch, upstream):
    weft = launch.proxy(upstream(Patient(503)).address, upstream(Patient()).address,
                        upstream={"ejection": "off", "balance": "round_robin"})
    assert statuses(weft, 20) == [503, 200] * 10


@pytest.mark.parametrize("balance", ["round_robin", {"hash": "path"}])
def test_a_client_that_provokes_500s_ejects_nobody(launch, balance):
    servers = [f"127.0.0.1:{launch.command('origin').port}" for _ in range(2)]
    weft = launch.proxy(*servers, upstream={"balance": balance})
    client = weft.connect()
    for i in range(200):
        assert client.ask(request("GET /?status=500")).status == 500
        assert client.ask(request(f"GET /{i}")).status == 200
    assert weft.metrics().total(EJECTIONS) == 0


@pytest.mark.parametrize("impatient, ejections", [("leaving", 0), ("deadline", 0), ("route", 1)])
def test_a_clients_impatience_is_not_held_against_a_server(launch, upstream, impatient, ejections):
    slow = upstream(stalls)
    weft = launch.proxy(slow.address, {"address": upstream(replies()).address, "backup": True},
                        upstream={"ejection": {"failures": 1}},
                        route={"deadline": "200ms" if impatient == "route" else "1m"})
    if impatient == "leaving":
        with weft.connect() as client:
            client.send(request())
            eventually(lambda: slow.requests)
    else:
        fields = ["X-Timeout-Ms: 200"] if impatient == "deadline" else []
        assert weft.ask(request("GET /", *fields)).status == 504
    weft.await_metric("weft_requests_total", 1)
    assert weft.metrics().total(ATTEMPTS, server=slow.address) == 1
    assert weft.metrics().total(EJECTIONS) == ejections


@pytest.mark.threads
def test_no_get_fails_when_one_of_three_servers_is_killed_and_restarted(launch):
    others = [f"127.0.0.1:{launch.command('origin').port}" for _ in range(2)]
    victim = f"127.0.0.1:{(port := free_port())}"
    origin = ("origin", "--listen", victim, "--admin", "off", "--workers", "1")
    weft = launch.proxy(victim, *others, route={"retries": {}})
    with running(*origin) as doomed:
        eventually(lambda: is_listening(port))
        with running("load", f"{weft.url}/?delay=5ms", "-t", "1", "-c", "8", "-d", "1m",
                     "--json", "-") as load:
            await_more(weft, ATTEMPTS, 100, server=victim, result="success")
            doomed.kill()
            doomed.wait()
            eventually(lambda: weft.metrics().total(EJECTIONS, server=victim), "its ejection")
            with running(*origin):
                await_more(weft, ATTEMPTS, 100, server=victim, result="success")
                weft.await_metric(UP, 3)
                load.send_signal(signal.SIGINT)
                result = json.loads(load.communicate(timeout=PATIENCE)[0])
    assert result["ops"]["failed"] == 0 and list(result["status"]) == ["200"]
